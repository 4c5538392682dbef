"""Which names may become part of a path."""

import re

from ..model.errors import UsageError

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def require_plain(name: str, what: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}", name):
        raise UsageError(
            f"`{name}` can't name {what}. Use letters, digits and _ . + -, starting with a letter or digit."
        )


def stays_inside(name: str) -> bool:
    """Whether a relative path, with `/` between its parts, can only mean a place below its folder."""
    parts = name.split("/")
    is_plain = not _UNPRINTABLE.search(name) and "\\" not in name and parts[0][1:2] != ":"
    return is_plain and not {"", ".", ".."} & set(parts)
