"""Why there is no answer, in the field's terms. How that is told over HTTP is not decided here."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from regline.estimation.records import Record

type Location = tuple[str | int, ...]
"""The path to an input, such as `("y", 2)`."""

MAX_PLACES_NAMED = 10


class ErrorCode(StrEnum):
    """Why a sample has no answer."""

    INVALID_REQUEST = "invalid_request"
    LENGTH_MISMATCH = "length_mismatch"
    MISSING_VALUE = "missing_value"
    TOO_FEW_OBSERVATIONS = "too_few_observations"
    CONSTANT_X = "constant_x"
    TOO_FEW_CLUSTERS = "too_few_clusters"
    OUT_OF_RANGE = "out_of_range"
    INSUFFICIENT_PRECISION = "insufficient_precision"
    NONSTATIONARY = "nonstationary"
    UNCORRELATED = "uncorrelated"


@dataclass(frozen=True)
class Cure(Record):
    """One way to settle a doubt about a file."""

    label: str
    """What it keeps and leaves out, for people."""
    query: dict[str, str]
    """The query parameters to send the file with, each in place of any of the same name."""


class Refusal(Exception):
    """There is no answer: the code, the cause with its cure, and the inputs at fault."""

    def __init__(
        self,
        code: str,
        detail: str,
        *places: Location,
        line: int | None = None,
        cures: Sequence[Cure] = (),
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.faults = [(place, detail) for place in places]
        self.line = line
        """The line at fault, from 1, where the input is a text file."""
        self.cures = list(cures)

    def __reduce__(self) -> tuple[object, ...]:
        """So that it can cross between processes, as in a pool."""
        return Refusal, (self.code, self.detail), vars(self)


def invalid(option: str, detail: str) -> Refusal:
    return Refusal(ErrorCode.INVALID_REQUEST, detail, (option,))
