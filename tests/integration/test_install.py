"""Installed outside the checkout, the command serves a fit and the page."""

import subprocess
import sys

import pytest

from tests.oracles import CALIFORNIA
from tests.service import ROOT, serve


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_serves(environment, tmp_path, source):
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
        assert service.client.post("/v1/plot", json=CALIFORNIA).status_code == 200
        example = service.client.get("/static/california.csv").content
        assert (
            service.client.post("/v1/fit/csv?x=ratio&y=score", content=example).json()["n"] == 420
        )
        assert "page.js" in service.client.get("/").text
