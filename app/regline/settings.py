"""Settings, each read from the environment variable REGLINE_<NAME>."""

import math
import os
import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

PREFIX = "REGLINE_"
MIB = 1 << 20

_A_KEY = re.compile(r"(API|AUTH|ACCESS)?_?KEYS?|API_?TOKENS?|TOKENS")
_CGROUP = Path("/sys/fs/cgroup")
_MEMORY_FILES = ("memory.max", "memory/memory.limit_in_bytes")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kKMGT])(i?))?B?\s*")
_IDLE_WORKER, _IDLE_HELPER, _SUPERVISOR = 180 * MIB, 190 * MIB, 64 * MIB
"""What each process takes between requests, with every library loaded."""
_LEAST_FOR_REQUESTS = 64 * MIB


def _split(value: str | list[str]) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    stripped = [item.strip() for item in items if item.strip()]
    if value and not stripped:  # most likely "$A,$B" with neither set; no keys would mean no lock
        raise ValueError("it holds only commas and spaces")
    return stripped


def _in_bytes(value: object) -> object:
    """pydantic's ByteSize would take 1,000,000 for one byte."""
    if not (isinstance(value, str) and (size := _SIZE.fullmatch(value))):
        return value
    number, prefix, binary = size.groups()
    power = "KMGT".index(prefix.upper()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)


CommaSeparated = Annotated[list[str], BeforeValidator(_split)]
Bytes = Annotated[PositiveInt, BeforeValidator(_in_bytes)]


class BadSetting(ValueError):
    """The environment holds a setting that cannot be meant as it stands."""


class Settings(BaseModel, frozen=True, extra="forbid", hide_input_in_errors=True):
    """docs/operations.md describes each of these."""

    max_body_bytes: Bytes = 256 * MIB
    max_rows: Annotated[int, Field(gt=0, le=16_000_000)] = 5_000_000
    max_groups: PositiveInt = 100_000
    max_label_length: PositiveInt = 256
    max_work: PositiveInt = 1_000_000_000

    helpers: PositiveInt = 2
    spare_helper: bool = True
    max_held_bytes: Bytes = 512 * MIB
    max_working_bytes: Bytes = 2560 * MIB
    queue_seconds: PositiveFloat = 30
    stall_seconds: PositiveFloat = 10
    lame_duck_seconds: NonNegativeInt = 0
    shutdown_seconds: PositiveInt = 20

    api_keys: Annotated[CommaSeparated, Field(repr=False)] = []
    cors_origins: CommaSeparated = []
    root_path: Annotated[str, Field(pattern=r"^(/[\w.~-]+)*$")] = ""
    access_log: bool = True

    @property
    def all_helpers(self) -> int:
        return self.helpers + 1 if self.spare_helper else self.helpers

    @classmethod
    def from_environment(cls) -> Self:
        variables = {name: PREFIX + name.upper() for name in cls.model_fields}
        given = {name: os.environ[key] for name, key in variables.items() if key in os.environ}
        faults = _near_misses(list(variables.values()))
        if given.get("api_keys") == "":  # most likely an empty secret, or "$KEYS" with none set
            faults.append(f"{variables['api_keys']}: it is empty. Unset it to serve with no token")
        try:
            settings = cls.model_validate(given)
        except ValidationError as invalid:
            faults += [f"{variables[str(e['loc'][0])]}: {e['msg']}" for e in invalid.errors()]
        if faults:
            raise BadSetting("; ".join(faults))
        if (limit := memory_limit()) is None:
            return settings
        workers = max(int(os.environ.get("WEB_CONCURRENCY") or 1), 1)
        if workers > 1:
            limit -= _SUPERVISOR
        return settings.within(limit // workers)

    def within(self, memory: int) -> Self:
        """With the defaults lowered to fit a worker and its helpers into so many bytes."""
        # Idle helpers may take two fifths of the memory, and there is always one.
        affordable = 2 * memory // 5 // _IDLE_HELPER
        few = self._with_defaults(helpers=2 if affordable > 2 else 1, spare_helper=affordable > 1)
        room = max(memory - _IDLE_WORKER - _IDLE_HELPER * few.all_helpers, _LEAST_FOR_REQUESTS)
        usual = Settings()
        part = min(room / (usual.max_held_bytes + usual.max_working_bytes), 1)
        return few._with_defaults(
            max_body_bytes=int(part * usual.max_body_bytes),
            max_held_bytes=int(part * usual.max_held_bytes),
            max_working_bytes=int(part * usual.max_working_bytes),
        )

    def _with_defaults(self, **defaults: int) -> Self:
        unset = defaults.keys() - self.model_fields_set
        return self.model_copy(update={name: defaults[name] for name in unset})


def _near_misses(variables: list[str]) -> list[str]:
    """A misspelt REGLINE_API_KEYS would leave the service unlocked. Other names with the prefix
    must pass: Kubernetes sets REGLINE_PORT and more for a Service of that name."""
    names = {variable.removeprefix(PREFIX): variable for variable in variables}
    faults = []
    for key in sorted(os.environ.keys() - set(variables)):
        prefix, _, name = key.upper().partition("_")
        if get_close_matches(prefix + "_", [PREFIX], cutoff=0.85):
            meant = get_close_matches(name, names, n=1, cutoff=0.85)
            if meant or _A_KEY.fullmatch(name):
                variable = names[meant[0] if meant else "API_KEYS"]
                faults.append(f"{key}: there is no such setting; did you mean {variable}?")
    return faults


def memory_limit() -> int | None:
    """That of this process's container, in bytes."""
    for file in _MEMORY_FILES:
        with suppress(OSError, ValueError):  # no such file, or no limit
            if (limit := int((_CGROUP / file).read_text())) < 1 << 60:  # version 1's "no limit"
                return limit
    return None


def usable_processors() -> int:
    """Those that this process may run on, within its container's quota."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for files in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such file, or no quota
            quota, period = map(int, " ".join((_CGROUP / f).read_text() for f in files).split())
            count = min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def thread_limits(workers: int = 1) -> dict[str, str]:
    """The environment that keeps libraries to a process's part of the processors."""
    threads = min(max(usable_processors() // workers, 1), 4)
    # Processes use the cores, and the threads of BLAS would only fight them.
    blas = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    return dict.fromkeys(blas, "1") | {"POLARS_MAX_THREADS": str(threads)}
