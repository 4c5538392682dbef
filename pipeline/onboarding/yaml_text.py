"""YAML as a person would write it: short values on one line, and remarks beside them."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_REMARK_COLUMN, _WIDTH = 38, 120
_PLAIN = re.compile(r"(?:[^\W\d]|\.\./|/)[\w ./*^()+-]*(?<! )|\d+(us|ms|s|m|h|d)|\d{4}-\d\d-\d\dT[\d:]{8}Z")


@dataclass(frozen=True)
class Remarked:
    """A value with a remark. One that `is_off` is written as a comment, ready to be switched on."""

    value: Any
    remark: str
    is_off: bool = False


class Inline(dict[str, Any]):
    """A mapping that is written on one line if it fits."""


def lines_of(mapping: dict[str, Any], indent: str = "") -> Iterator[str]:
    """A key that starts with `#` is a comment of its own, and a key whose value is None is left out."""
    for key, given in mapping.items():
        value, remark = (given.value, given.remark) if isinstance(given, Remarked) else (given, "")
        lead = f"{indent}{'# ' if isinstance(given, Remarked) and given.is_off else ''}{_spelled(key)}:"
        if key.startswith("#"):
            yield indent + comment(key[1:].strip())
        elif isinstance(value, Inline) and len(f"{lead} {_spelled(value)}") > _WIDTH:
            yield _remarked(lead, remark)
            yield from (f"{indent}  {_spelled(name)}: {_spelled(inner)}" for name, inner in value.items())
        elif isinstance(value, dict) and not isinstance(value, Inline):
            yield _remarked(lead, remark)
            yield from lines_of(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield _remarked(lead, remark)
            for item in value:
                first, *others = lines_of(item, indent + "    ")
                yield from (f"{indent}  - {first.lstrip()}", *others)
        elif value is not None:
            yield _remarked(f"{lead} {_spelled(value)}", remark)


def comment(words: str) -> str:
    return "# " + "".join(sign if sign.isprintable() else " " for sign in words)


def _remarked(line: str, remark: str) -> str:
    return f"{line:<{_REMARK_COLUMN - 2}}  {comment(remark)}" if remark else line


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spelled(key)}: {_spelled(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return _spelled(value[0]) if len(value) == 1 else f"[{', '.join(map(_spelled, value))}]"
    if value == math.inf:
        return ".inf"
    if not isinstance(value, str):
        return f"{value:f}".rstrip("0").rstrip(".")
    if _PLAIN.fullmatch(value) and value.lower() not in {"null", "true", "false", "yes", "no", "on", "off"}:
        return value
    return "'" + value.replace("'", "''") + "'" if value.isprintable() else _escaped(value)


def _escaped(text: str) -> str:
    signs = (json.dumps(sign)[1:-1] if ord(sign) < 2**16 else f"\\U{ord(sign):08x}" for sign in text)
    return f'"{"".join(signs)}"'.replace("\x7f", "\\x7f")
