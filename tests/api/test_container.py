"""The defaults follow a container's limit on memory, which these tests write themselves."""

import json
import sys

import pytest

from benchmarks.hungry import CASES, rows
from benchmarks.stress import mixed_load
from regline.settings import MIB, BadSetting, Settings
from tests.service import contained


@pytest.fixture
def in_container(monkeypatch, tmp_path):
    def settings(limit, file="memory.max", workers=1):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(f"{limit}\n")
        monkeypatch.setattr("regline.settings._CGROUP", tmp_path)
        monkeypatch.setenv("WEB_CONCURRENCY", str(workers))
        return Settings.from_environment()

    return settings


@pytest.mark.parametrize(
    ("limit", "file"),
    [
        ("max", "memory.max"),
        (9223372036854771712, "memory/memory.limit_in_bytes"),
        (4096 * MIB, "memory.max"),
    ],
)
def test_ample_memory_leaves_the_defaults(in_container, limit, file):
    assert in_container(limit, file).model_dump() == Settings().model_dump()


@pytest.mark.parametrize("file", ["memory.max", "memory/memory.limit_in_bytes"])
@pytest.mark.parametrize(
    ("mebibytes", "workers", "processes"), [(512, 1, 1), (1024, 1, 2), (2048, 1, 3), (2048, 4, 1)]
)
def test_all_workers_together_fit(in_container, file, mebibytes, workers, processes):
    settings = in_container(mebibytes * MIB, file, workers)
    assert settings.helpers + settings.spare_helper == processes
    each = settings.max_held_bytes + settings.max_working_bytes + (180 + 190 * processes) * MIB
    assert 0.9 * mebibytes * MIB < workers * each <= mebibytes * MIB
    assert settings.max_body_bytes <= settings.max_held_bytes / 2


def test_what_is_set_stays_and_more_helpers_leave_less(in_container, monkeypatch):
    before = in_container(1024 * MIB)
    monkeypatch.setenv("REGLINE_MAX_BODY_BYTES", "200MB")
    monkeypatch.setenv("REGLINE_HELPERS", "3")
    after = in_container(1024 * MIB)
    assert (after.max_body_bytes, after.helpers) == (200_000_000, 3)
    assert after.max_working_bytes < before.max_working_bytes


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("16MiB", 16 * 2**20),
        ("16 MB", 16_000_000),
        ("1.5Gi", 3 * 2**29),
        ("64kB", 64_000),
        ("268435456", 2**28),
        ("1_000", 1000),
    ],
)
def test_a_size_takes_a_unit(monkeypatch, text, size):
    monkeypatch.setenv("REGLINE_MAX_HELD_BYTES", text)
    assert Settings.from_environment().max_held_bytes == size


@pytest.mark.parametrize("text", ["1,000,000", "16 Mbit", "16m", "-1MB", "0MiB", "MiB"])
def test_a_size_that_is_unclear_stops_the_start(monkeypatch, text):
    monkeypatch.setenv("REGLINE_MAX_HELD_BYTES", text)
    with pytest.raises(BadSetting, match="REGLINE_MAX_HELD_BYTES"):
        Settings.from_environment()


def test_the_limits_are_logged_and_what_cannot_fit_is_refused():
    with contained(512 * MIB, api_keys="sesame") as service:
        lines = map(json.loads, service.log().splitlines())
        (limits,) = [line for line in lines if line.get("message") == "Settings"]
        assert limits["container_bytes"] == 512 * MIB
        assert "sesame" not in service.log()
        service.client.headers["authorization"] = "Bearer sesame"
        refused = service.client.post("/v1/fit", content=rows(1_000_000))
        assert refused.status_code == 413
        assert f"{limits['max_working_bytes']:,}" in refused.json()["detail"]
        assert service.client.post("/v1/fit", content=rows(300_000)).status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="reads the sizes from /proc")
def test_a_mixed_load_stays_within_a_small_container():
    names = "fit, times", "fit, a cluster a row", "diagnose", "plot", "fit/csv", "table/rows, Arrow"
    statuses, peak = mixed_load(512 * MIB, [CASES[name] for name in names], (1000, 200_000, 10**6))
    assert statuses == {200: 12, 413: 6}
    assert peak < 512 * MIB / 1e6
