"""The kinds of value that settings are made of."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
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


def must(hold: Callable[[Any], object], problem: str) -> AfterValidator:
    """Refuses a value for which this doesn't hold. In the problem, `{0}` stands for the value."""

    def checked(value: Any) -> Any:
        if not hold(value):
            raise ValueError(problem.format(value))
        return value

    return AfterValidator(checked)


def _duration(value: Any) -> timedelta:
    return value if isinstance(value, timedelta) else parse_duration(str(value))


def _instant(value: Any) -> datetime:
    try:
        return parse_time(value, "the time", assume_utc=type(value) is date)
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


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"`{value}` is no regular expression: {error}.") from None
    return value


def listed(value: Any) -> Any:
    """Lets one item stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def alone(key: str) -> BeforeValidator:
    """Lets a text stand for a mapping of this one key."""
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


def or_none(value: Any) -> Any:
    """Lets the word `none` switch a setting off."""
    return None if isinstance(value, str) and value.lower() == "none" else value


_TEXT = WithJsonSchema({"type": "string"})
_KNOWN_UNIT = must(units.is_known, "`{0}` is no unit that sensorlake knows. For a plain label, write '{{{0}}}'.")
_PLAIN_NAME = must(
    re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}").fullmatch,
    "`{0}` can't be a name. Use letters, digits, _ and -, starting with a letter or digit.",
)
Offset = Annotated[timedelta, BeforeValidator(_duration), PlainSerializer(spell_duration, when_used="json"), _TEXT]
Duration = Annotated[Offset, must(lambda span: span >= timedelta(0), "this duration can't be negative.")]
Span = Annotated[Offset, must(lambda span: span > timedelta(0), "this duration must be longer than zero.")]
OptionalDuration = Annotated[Duration | None, BeforeValidator(or_none)]
Instant = Annotated[datetime, BeforeValidator(_instant)]
Size = Annotated[int, BeforeValidator(_size), WithJsonSchema({"type": ["string", "integer"]})]
Zone = Annotated[str, BeforeValidator(_zone)]
Unit = Annotated[str, _KNOWN_UNIT, WithJsonSchema({"type": ["string", "integer"]})]
Name = Annotated[str, _PLAIN_NAME]
Pattern = Annotated[str, AfterValidator(_pattern)]
Words = Annotated[
    tuple[str, ...],
    BeforeValidator(listed),
    WithJsonSchema({"type": ["string", "number", "array"], "items": {"type": ["string", "number"]}}),
]

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
