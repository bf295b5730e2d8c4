import json
import re

import pytest

from tests.service import ROOT

DOCUMENT = json.loads((ROOT / "openapi" / "openapi.json").read_text())
SCHEMAS = DOCUMENT["components"]["schemas"]


def test_the_committed_document_is_the_served_one(service):
    assert service.client.get("/openapi.json").json() == DOCUMENT, "run `make openapi`"


def test_every_field_is_described():
    fields = [
        field for schema in SCHEMAS.values() for field in schema.get("properties", {}).items()
    ]
    assert len(fields) > 200
    assert [name for name, field in fields if not field.get("description")] == []


def test_every_number_is_a_double():
    numbers = re.findall(r'\{[^{}]*"type": "number"[^{}]*\}', json.dumps(DOCUMENT))
    assert len(numbers) > 100
    assert [each for each in numbers if '"format": "double"' not in each] == []


@pytest.mark.parametrize("path", [path for path in DOCUMENT["paths"] if path.startswith("/v1")])
def test_every_example_succeeds(post, path):
    (content,) = DOCUMENT["paths"][path]["post"]["requestBody"]["content"].values()
    schema = content["schema"]
    schema = SCHEMAS[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    assert post(path, schema["examples"][0])


@pytest.mark.parametrize("page", ["/docs", "/"])
def test_pages_load_nothing_from_elsewhere(service, page):
    links = re.findall(r'(?:src|href)="([^"]+)"', service.client.get(page).text)
    assert len(links) > 2
    for link in set(links) - {"data:,"}:
        assert "//" not in link
        assert service.client.get(link).status_code == 200
