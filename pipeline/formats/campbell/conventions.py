"""What all files of a Campbell logger share, in text or not."""

import re
from collections.abc import Sequence

_ABOUT = ("station", "model", "serial", "os", "program", "signature", "table")
# What the loggers store for a failed or overflowing measurement, in their short numbers and their whole ones.
_MARKERS = ("-7999", "7999", "-6999", "-2147483648", "2147483647")
_OLD_MODELS = re.compile(r"CR10X?\b|CR23X|CR5[01]0\b|CR7\b|21X")


def logger_in(fields: Sequence[str]) -> dict[str, str]:
    """What the fields of a file's first line say of the logger."""
    return {key: value for key, value in zip(_ABOUT, fields[1:], strict=False) if value}


def markers_of(model: str) -> tuple[str, ...]:
    return (*_MARKERS, "6999") if _OLD_MODELS.match(model) else _MARKERS
