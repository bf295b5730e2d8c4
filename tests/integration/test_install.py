"""Installed outside the checkout, the command serves every route and the page."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.api.test_openapi import POSTS, body_of
from tests.oracles import CALIFORNIA
from tests.service import ROOT, free_port, serve


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    # Another project, whose package is called app.
    other = folder / "other"
    (other / "app").mkdir(parents=True)
    (other / "app" / "__init__.py").write_text("OWNER = 'other'")
    (other / "pyproject.toml").write_text('[project]\nname = "other"\nversion = "1"\n')
    subprocess.run([folder / "bin" / "pip", "--quiet", "install", other], check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_serves(environment, tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # which could lead back to the checkout

    def pip(*arguments):
        subprocess.run([environment / "bin" / "pip", "--quiet", *arguments], check=True)

    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (target,) = tmp_path.glob("*.whl")
    pip("uninstall", "--yes", "regline")
    pip("install", "--constraint", ROOT / "requirements" / "runtime.txt", target)
    with serve(command=[environment / "bin" / "regline"], cwd=tmp_path) as service:
        assert service.client.post("/v1/fit", json=CALIFORNIA).json()["n"] == 420
        for path in POSTS:  # a library that is imported late must have been installed too
            body = body_of(path)["examples"][0]
            content = body if isinstance(body, str) else json.dumps(body)
            assert service.client.post(path, content=content).status_code == 200, path
        example = service.client.get("/static/california.csv").content
        assert (
            service.client.post("/v1/fit/csv?x=ratio&y=score", content=example).json()["n"] == 420
        )
        assert "page.js" in service.client.get("/").text
    subprocess.run(
        [environment / "bin" / "python", "-c", "from app import OWNER"], cwd=tmp_path, check=True
    )


def test_the_images_command_and_health_check_take_their_port_from_the_environment(monkeypatch):
    dockerfile = (ROOT / "Dockerfile").read_text().replace("0.0.0.0", "127.0.0.1")
    check, start = (
        json.loads(re.search(rf"{word} (\[.*)", dockerfile)[1]) for word in ("CMD", "ENTRYPOINT")
    )
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PORT", str(port := free_port()))
    with serve("--no-access-log", command=start, port=port):
        assert subprocess.run(check).returncode == 0
    assert subprocess.run(check, capture_output=True).returncode != 0
