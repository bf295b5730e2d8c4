"""Settings, each read from the environment variable REGLINE_<NAME>."""

import os
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

PREFIX = "REGLINE_"
MIB = 1 << 20


def _split(value: str | list[str]) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    stripped = [item.strip() for item in items if item.strip()]
    if value and not stripped:  # most likely "$A,$B" with neither set; no keys would mean no lock
        raise ValueError("it holds only commas and spaces")
    return stripped


CommaSeparated = Annotated[list[str], BeforeValidator(_split)]


class Settings(BaseModel, frozen=True):
    """docs/operations.md describes each of these."""

    max_body_bytes: PositiveInt = 256 * MIB
    max_rows: Annotated[int, Field(gt=0, le=16_000_000)] = 5_000_000
    max_groups: PositiveInt = 100_000
    max_label_length: PositiveInt = 256
    max_work: PositiveInt = 1_000_000_000

    helpers: PositiveInt = 2
    max_queue: NonNegativeInt = 8
    max_held_bytes: PositiveInt = 512 * MIB
    queue_seconds: PositiveFloat = 30
    stall_seconds: PositiveFloat = 10
    lame_duck_seconds: NonNegativeInt = 0
    shutdown_seconds: PositiveInt = 20

    api_keys: Annotated[CommaSeparated, Field(repr=False)] = []
    cors_origins: CommaSeparated = []
    root_path: Annotated[str, Field(pattern=r"^(/[\w.~-]+)*$")] = ""
    access_log: bool = True

    @classmethod
    def from_environment(cls) -> Self:
        variables = {name: PREFIX + name.upper() for name in cls.model_fields}
        given = {name: os.environ[key] for name, key in variables.items() if key in os.environ}
        return cls.model_validate(given)
