"""The kinds of value that settings are made of."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    StringConstraints,
    WithJsonSchema,
)
from pydantic import model_validator as validator
from pydantic_core import PydanticCustomError

from ..model import units
from ..model.errors import UsageError, nearest
from ..model.time import parse_duration, parse_time, parse_zone, spell_duration

_SIZES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_SIZES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}


class Section(BaseModel):
    """A mapping in the settings. It refuses a key that it doesn't know, and offers the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    @validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None:
            return {}
        known = {field.alias or name for name, field in cls.model_fields.items()}
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                context = {"key": str(key), "hint": nearest(str(key), known)}
                raise PydanticCustomError("unknown_key", "unknown key `{key}`. {hint}", context)
        return given


def _duration(value: Any) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def _not_negative(value: timedelta) -> timedelta:
    if value < timedelta(0):
        raise ValueError("this duration can't be negative.")
    return value


def _positive(value: timedelta) -> timedelta:
    if value <= timedelta(0):
        raise ValueError("this duration must be longer than zero.")
    return value


def _instant(value: Any) -> datetime:
    if isinstance(value, date) and not isinstance(value, datetime):
        return datetime(value.year, value.month, value.day, tzinfo=UTC)
    try:
        return parse_time(value if isinstance(value, datetime) else str(value), "the time")
    except UsageError as error:
        raise ValueError(str(error).removeprefix("the time: ")) from None


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", str(value).strip().lower())
    if not match or (match[2] or "b") not in _SIZES or not float(match[1]):
        raise ValueError(f"`{value}` is no size. Write it like 256KiB, 128MiB or 2GiB.")
    return int(float(match[1]) * _SIZES[match[2] or "b"])


def _zone(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError('an offset needs quotes, such as "-05:00".')
    parse_zone(value)
    return value


def _unit(value: str) -> str:
    if not units.is_known(value):
        raise ValueError(f"`{value}` is no unit that sensorlake knows. For a plain label, write '{{{value}}}'.")
    return value


def _name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", value):
        raise ValueError(f"`{value}` can't be a name. Use letters, digits, _ and -, starting with a letter or digit.")
    return value


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"`{value}` is no regular expression: {error}.") from None
    return value


def listed(value: Any) -> Any:
    """Lets one item stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def or_none(value: Any) -> Any:
    """Lets the word `none` switch a setting off."""
    return None if isinstance(value, str) and value.lower() == "none" else value


_TEXT = WithJsonSchema({"type": "string"})
Offset = Annotated[timedelta, BeforeValidator(_duration), PlainSerializer(spell_duration, when_used="json"), _TEXT]
Duration = Annotated[Offset, AfterValidator(_not_negative)]
Span = Annotated[Offset, AfterValidator(_positive)]
OptionalDuration = Annotated[Duration | None, BeforeValidator(or_none)]
Instant = Annotated[datetime, BeforeValidator(_instant)]
Size = Annotated[int, BeforeValidator(_size), WithJsonSchema({"type": ["string", "integer"]})]
Zone = Annotated[str, BeforeValidator(_zone)]
Unit = Annotated[str, AfterValidator(_unit), WithJsonSchema({"type": ["string", "integer"]})]
Name = Annotated[str, AfterValidator(_name)]
Pattern = Annotated[str, AfterValidator(_pattern)]
Words = Annotated[
    tuple[str, ...],
    BeforeValidator(listed),
    WithJsonSchema({"type": ["string", "number", "array"], "items": {"type": ["string", "number"]}}),
]

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
