"""However the application is launched, there is one way to a handler, and it is guarded."""

import asyncio
import os
import subprocess
import sys

import httpx
import pytest
from fastapi import APIRouter, Depends, FastAPI

from regline.api import routes
from regline.serving.route import GuardedRoute
from regline.settings import BadSetting, Settings, usable_processors
from tests.conftest import RESULTS
from tests.oracles import CALIFORNIA
from tests.service import REGLINE, ROOT, serve

UVICORN = (sys.executable, "-m", "uvicorn")
TOKEN = {"authorization": "Bearer sesame"}
LAUNCHES = {
    "factory": (("--factory", "regline.main:create_app"), ""),
    "root path": (("--factory", "regline.main:create_app", "--root-path", "/stats"), ""),
    "no lifespan": (("--factory", "regline.main:create_app", "--lifespan", "off"), ""),
    "mounted": (("--app-dir", str(ROOT / "examples"), "mounted:app"), "/stats"),
}


@pytest.mark.parametrize("launch", LAUNCHES)
def test_every_route_has_its_token_limits_and_helpers(launch):
    arguments, prefix = LAUNCHES[launch]
    with serve(*arguments, command=UVICORN, api_keys="sesame", max_rows=500) as service:
        client = service.client
        assert {client.post(prefix + path, json=CALIFORNIA).status_code for path in RESULTS} == {
            401
        }
        for path in ("/v1/fit", "/v1/describe", "/v1/plot"):
            assert client.post(prefix + path, json=CALIFORNIA, headers=TOKEN).status_code == 200
        too_many = {"x": [1] * 501, "y": [1] * 501}
        assert client.post(prefix + "/v1/describe", json=too_many, headers=TOKEN).status_code == 413
        assert client.get(prefix + "/readyz").status_code == 200


def test_a_copy_of_the_routes_serves_nothing():
    app = FastAPI()
    app.include_router(routes.router)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test")
    with pytest.raises(RuntimeError, match="Mount"):
        asyncio.run(client.post("/v1/describe", json=CALIFORNIA))


@pytest.mark.parametrize("option", [{"dependencies": [Depends(int)]}, {"status_code": 201}])
def test_an_option_that_would_be_ignored_fails_at_import(option):
    with pytest.raises(TypeError, match="cannot honour"):
        APIRouter(route_class=GuardedRoute).post("/fit", **option)(routes.fit)


@pytest.mark.parametrize(
    "name",
    [
        "REGLINE_API_KEY",
        "REGLINE_APIKEYS",
        "regline_api_keys",
        "REGLIN_API_KEYS",
        "REGLINE_KEYS",
        "REGLINE_MAX_ROW",
    ],
)
def test_a_misspelt_setting_stops_the_start_and_shows_no_secret(monkeypatch, name):
    monkeypatch.setenv(name, "sesame")
    with pytest.raises(BadSetting, match="did you mean REGLINE_") as fault:
        Settings.from_environment()
    assert "sesame" not in str(fault.value)


def test_what_kubernetes_and_clients_set_is_no_misspelling(monkeypatch):
    for name in ("PORT", "SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT_80_TCP_ADDR", "TOKEN", "URL"):
        monkeypatch.setenv(f"REGLINE_{name}", "tcp://10.0.0.1:80")
    assert Settings.from_environment() == Settings()


@pytest.mark.parametrize(
    ("name", "value"),
    [("MAX_ROWS", "many"), ("API_KEYS", ", "), ("API_KEYS", ""), ("API_KEY", "a")],
)
def test_a_bad_setting_stops_the_command_by_name(name, value):
    run = subprocess.run([REGLINE], env={f"REGLINE_{name}": value}, capture_output=True, timeout=30)
    assert run.returncode == 2
    assert f"REGLINE_{name}:".encode() in run.stderr


def test_the_manifest_needs_its_secret_and_asks_for_readiness():
    manifest = (ROOT / "deploy" / "kubernetes.yaml").read_text()
    assert "optional" not in manifest
    assert "/readyz" in manifest.partition("readinessProbe")[2].partition("livenessProbe")[0]


@pytest.mark.parametrize(("quota", "count"), [("150000 100000", 2), ("max 100000", 8)])
def test_threads_follow_a_containers_quota(monkeypatch, tmp_path, quota, count):
    (tmp_path / "cpu.max").write_text(quota + "\n")
    monkeypatch.setattr("regline.settings._CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert usable_processors() == count
