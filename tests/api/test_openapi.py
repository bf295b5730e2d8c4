import json
import re

import pytest

from tests.service import ROOT

DOCUMENT = json.loads((ROOT / "openapi" / "openapi.json").read_text())
SCHEMAS = DOCUMENT["components"]["schemas"]
POSTS = {path: each["post"] for path, each in DOCUMENT["paths"].items() if "post" in each}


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


def resolved(schema):
    schema = schema.get("anyOf", [schema])[0]
    return SCHEMAS[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def body_of(path):
    (content,) = POSTS[path]["requestBody"]["content"].values()
    return resolved(content["schema"])


@pytest.mark.parametrize("path", POSTS)
def test_every_example_succeeds(post, path):
    assert post(path, body_of(path)["examples"][0])


def choices(options):
    """Each choice and flag with each of its values, and each question with one."""
    questions = {"at": [[9]], "at_y": [[9]], "reference": ["a"]}
    for name, schema in options.items():
        flag = [True, False] if resolved(schema).get("type") == "boolean" else []
        for value in questions.get(name) or resolved(schema).get("enum", flag):
            yield {name: value}


@pytest.mark.parametrize("path", POSTS)
def test_a_route_takes_every_option_that_it_offers(post, path):
    fields = body_of(path).get("properties", {})
    query = {each["name"]: each["schema"] for each in POSTS[path].get("parameters", [])}
    body, columns = body_of(path)["examples"][0], {}
    if not fields:
        body = "x,y,g,c\n1,2,a,p\n2,4,b,p\n3,7,a,q\n4,8,b,q\n5,9,a,r\n6,13,b,r\n"
        columns = {"x": "x", "y": "y"} | ({"groups": "g"} if "groups" in query else {})
    if "partitions" in fields:  # the jackknife needs several
        body = body | {"partitions": body["partitions"] * 3}
    for option in choices(fields):
        clusters = {"clusters": list("ppqqrr")} if "cluster" in option.values() else {}
        post(path, body | option | clusters)
    for option in choices(query):
        clusters = {"clusters": "c"} if "cluster" in option.values() else {}
        post(path, body, params=columns | option | clusters)


def test_summaries_are_words_and_not_the_names_of_functions():
    assert [each["summary"] for each in POSTS.values() if each["summary"].istitle()] == []


def test_every_response_shows_its_headers():
    responses = DOCUMENT["components"]["responses"]
    for response in [*responses.values(), *(each["responses"]["200"] for each in POSTS.values())]:
        assert "X-Request-ID" in response["headers"]
    assert [name for name in responses if "Retry-After" in responses[name]["headers"]] == [
        "Problem503"
    ]


@pytest.mark.parametrize("page", ["/docs", "/"])
def test_pages_load_nothing_from_elsewhere(service, page):
    links = re.findall(r'(?:src|href)="([^"]+)"', service.client.get(page).text)
    assert len(links) > 2
    for link in set(links) - {"data:,"}:
        assert "//" not in link
        assert service.client.get(link).status_code == 200
