"""Errors, grouped by what the caller does next. Bad data is never one of these: it becomes a row."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

_T = TypeVar("_T")


class SensorlakeError(Exception):
    """An operation failed. The message names the place, the cause and the way out."""


class UsageError(SensorlakeError):
    """The request itself is wrong; repeating it can't help."""


class SettingsError(UsageError):
    """The settings are wrong, or can't follow the ones that the lake was built with."""


class StoreError(SensorlakeError):
    """The store failed. Nothing is half done, so the operation can be repeated."""


class MissingError(StoreError):
    """The store has no such key."""


class FullError(StoreError):
    """The disk has no room."""


class TakenError(StoreError):
    """A key that may be created only once exists already."""


class ConflictError(SensorlakeError):
    """Another writer committed first. Decide again from the new head."""


class DamagedError(SensorlakeError):
    """Stored bytes are not the ones that were written."""


class ExpiredError(SensorlakeError):
    """Retention has removed what was asked for."""


class UnreadableError(SensorlakeError):
    """A file can't be read without guessing. Ingest quarantines it.

    Where a source's `setting` would settle it, that is named beside the `remedy`, with the `choices` that it has.
    """

    def __init__(self, cause: str, remedy: str = "", setting: str | None = None, choices: Iterable[str] = ()) -> None:
        super().__init__(f"{cause} {remedy}" if remedy else cause)
        self.cause, self.remedy, self.setting, self.choices = cause, remedy, setting, tuple(choices)


def attempt(read: Callable[..., _T], *given: Any) -> _T | None:
    """What a function makes of its arguments, or None if it refuses them with a ValueError."""
    try:
        return read(*given)
    except ValueError:
        return None


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or else lists them."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1, cutoff=0.5):
        return f"Did you mean `{close[0]}`?"
    more = ", ..." if len(choices) > 20 else ""
    return f"Choose from: {', '.join(choices[:20])}{more}." if choices else "There are none yet."


def require(module: str, extra: str) -> ModuleType:
    """Imports a module that comes with an extra, or says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SensorlakeError(
            f'This needs {module}, which is not installed. In the sensorlake checkout, run: pip install ".[{extra}]"'
        ) from error
