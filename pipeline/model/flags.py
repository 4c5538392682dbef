"""The codes that are attached to readings and to rejected lines."""

import re
from enum import IntEnum, IntFlag


class Flag(IntEnum):
    """A QARTOD verdict."""

    PASS = 1
    NOT_EVALUATED = 2
    SUSPECT = 3
    FAIL = 4
    MISSING = 9


REVIEW_WORDS = {Flag.PASS.value: "accepted", Flag.FAIL.value: "rejected", Flag.NOT_EVALUATED.value: "cleared"}


def channel_of(column: str) -> tuple[str, str | None]:
    """The channel of a refined column, and its verdict: `qc` for the summary, `qc_<check>`, or None for the values."""
    match = re.fullmatch(r"(.+?)_(qc(?:_.+)?)", column)
    return (match[1], match[2]) if match else (column, None)


class Audit(IntFlag):
    """Why a line was rejected: the bits of `audit_error_code`."""

    NO_TIME = 1
    NO_SID = 2
    FIELD_COUNT = 4
    BEFORE_START = 8
    AFTER_END = 16
    FUTURE = 32
    AMBIGUOUS_TIME = 64
    NONEXISTENT_TIME = 128
    LEFT_OUT = 256


AUDIT_REASONS = {
    Audit.NO_TIME: "no usable time",
    Audit.NO_SID: "no sid",
    Audit.FIELD_COUNT: "wrong number of fields",
    Audit.BEFORE_START: "time is before `start`",
    Audit.AFTER_END: "time is not before `end`",
    Audit.FUTURE: "time is more than `max_future` ahead",
    Audit.AMBIGUOUS_TIME: "local time is ambiguous: the clocks went back, and row order doesn't settle it",
    Audit.NONEXISTENT_TIME: "local time doesn't exist: the clocks went forward",
    Audit.LEFT_OUT: "left out by a setting, or no record of this table",
}
