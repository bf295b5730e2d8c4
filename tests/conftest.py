import json
from functools import cache

import pytest
from hypothesis import HealthCheck, settings
from pydantic import TypeAdapter

from regline.api.routes import router
from regline.serving.problems import MEDIA_TYPE, Problem
from tests.service import serve

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

RESULTS = {route.path: route.response_model for route in router.routes}
adapter = cache(TypeAdapter)


@pytest.fixture(scope="session")
def service():
    with serve() as running:
        yield running


@pytest.fixture(scope="session")
def post(service):
    """Post to the live service. Nothing validates a reply on its way out, so this does."""

    def send(path, body, status=200, **options):
        content = body if isinstance(body, str | bytes) else json.dumps(body)
        reply = service.client.post(path, content=content, **options)
        assert reply.status_code == status, reply.text[:500]
        if status != 200:
            assert reply.headers["content-type"] == MEDIA_TYPE
            assert len(reply.content) < 4000
        schema = RESULTS[path.partition("?")[0]] if status == 200 else Problem
        if schema is None:
            return reply
        adapter(schema).validate_json(reply.content, strict=True)
        return reply.json()

    return send
