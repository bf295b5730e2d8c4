"""The manual is run. In a `console` block, a command follows `$`, and `…` stands for any text."""

import doctest
import io
import re
import shutil
import subprocess

import httpx
import pandas as pd
import polars as pl
import pytest

from regline.estimation.warnings import WarningCode
from regline.serving.problems import CODES
from regline.settings import PREFIX, Settings
from tests.conftest import RESULTS
from tests.service import ROOT

PAGES = {
    page.name: page
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
}
TEXTS = {name: page.read_text() for name, page in PAGES.items()}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def comparable(text):
    """Without layout, and without last digits, which differ between processors."""
    rounded = re.sub(r"\d+\.\d{9,}(e-?\d+)?", lambda number: f"{float(number[0]):.9g}", text)
    return "".join(rounded.split())


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
@pytest.mark.parametrize("name", [name for name in TEXTS if blocks(TEXTS[name], "console")])
def test_commands_print_what_the_page_shows(service, tmp_path, name):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    steps = re.split(r"^\$ ", "".join(blocks(TEXTS[name], "console")), flags=re.M)[1:]
    assert steps
    for step in steps:
        command, shown = re.fullmatch(r"((?:[^\n]*[\\|]\n)*[^\n]*)\n(.*)", step, re.S).groups()
        command = command.replace("localhost:8000", f"127.0.0.1:{service.port}")
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, cwd=tmp_path, capture_output=True, check=True)
        pattern = ".*".join(map(re.escape, comparable(shown).split("…")))
        assert re.fullmatch(pattern, comparable(done.stdout.decode())), (
            command,
            done.stdout[:2000],
        )


def test_the_python_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    results = doctest.testfile(str(PAGES["python.md"]), module_relative=False)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize(
    ("page", "language", "source"),
    [
        ("scale.md", "sql", "moments.sql"),
        ("operations.md", "python", "mounted.py"),
        ("clients.md", "python", "clients/*.py"),
        ("clients.md", "ts", "clients/*.ts"),
        ("clients.md", "go", "clients/*.go"),
    ],
)
def test_code_on_a_page_comes_from_an_example_that_is_run(page, language, source):
    shown = "".join(blocks(TEXTS[page], language)).splitlines()
    run = "".join(file.read_text() for file in (ROOT / "examples").glob(source)).splitlines()
    assert shown
    assert set(map(str.strip, shown)) <= set(map(str.strip, run))


@pytest.mark.parametrize("block", blocks(TEXTS["python.md"], "python"), ids=["pandas", "polars"])
def test_a_frame_goes_out_and_comes_back(service, monkeypatch, block):
    monkeypatch.chdir(ROOT)
    url = service.url + re.search(r"`http://localhost:8000([^`]+)", TEXTS["python.md"])[1]
    names = {"pd": pd, "pl": pl, "io": io, "httpx": httpx, "url": url}
    exec(block, names)
    assert list(names["fits"]["group"]) == ["db-1", "web-1", "web-2"]
    assert list(names["fits"]["slope"]) == pytest.approx([0.62, 0.21, 0.35], abs=0.04)


def test_every_route_code_and_setting_is_documented():
    assert [n for n in (*RESULTS, *CODES, *WarningCode) if f"`{n}`" not in TEXTS["api.md"]] == []
    settings = [PREFIX + name.upper() for name in Settings.model_fields]
    assert [name for name in settings if f"`{name}`" not in TEXTS["operations.md"]] == []


def test_links_and_make_targets_exist():
    makefile = (ROOT / "Makefile").read_text()
    for name, text in TEXTS.items():
        for link in re.findall(r"\]\(([^)#]+)", text):
            assert (PAGES[name].parent / link).exists(), link
        for target in re.findall(r"(?:`|^)make (\w+)", text, re.M):
            assert f"\n{target}:" in makefile
