"""Why a body cannot be read."""

from enum import StrEnum


class BodyCode(StrEnum):
    MALFORMED_BODY = "malformed_body"
    UNREADABLE_TABLE = "unreadable_table"
    TOO_LARGE = "too_large"
