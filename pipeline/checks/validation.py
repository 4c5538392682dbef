"""Loading settings together with what only the checks can say about them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..settings import DatasetSettings, Problem, ProjectSettings, dependencies, load
from ..settings.project import Place
from . import custom_modules
from .catalog import overridden, overrides_in, spelled_out, usual

Vet = Callable[[DatasetSettings], Iterable[Problem]]


def load_settings(path: Path, *vets: Vet, home: Path | None = None) -> ProjectSettings:
    """Reads and vets the settings, and gives each check of the user's own the digest of its code.

    That code lies in `home`, by default the folder of the settings.
    """
    folder = home or Path(os.path.abspath(path)).parent

    def problems(settings: DatasetSettings) -> list[Problem]:
        found = [problem for each in (vet, *vets) for problem in each(settings)]
        return found or list(_pin(settings, folder))

    return load(path, problems)


def vet(settings: DatasetSettings) -> Iterator[Problem]:
    """What is wrong with a dataset's checks, units and computed channels."""
    yield from dependencies.problems(settings.channels)
    for name, each in settings.channels.items():
        try:
            each.conversion(None)
        except ValueError as error:
            yield ("channels", name, "source_unit"), str(error)
    for channel, name, given, place in _each(settings):
        if name in {"review", "inputs"} or not re.fullmatch(r"[^\W_]+(_[^\W_]+)*", name):
            yield place, f"`{name}` can't name a check. Use letters, digits and `_`, and neither `review` nor `inputs`."
        try:
            options = spelled_out(name, given)
            if check := usual(options):
                check.require_fit(channel, settings.channels)
            for index, override in enumerate(overrides_in(options)):
                place = (*place[:4], "overrides", index)
                if check := overridden(options, override)[1]:
                    check.require_fit(channel, settings.channels)
        except ValueError as error:
            yield place, _problem(error)


def _problem(error: ValueError) -> ValidationError | str:
    if isinstance(error, ValidationError) and error.errors()[0]["type"] != "no_limit":
        return error
    return error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)


def _pin(settings: DatasetSettings, home: Path) -> Iterator[Problem]:
    """Completes settings that nobody else has seen yet."""
    for channel, name, given, place in _each(settings):
        options = spelled_out(name, given)
        module, is_own, _ = options["check"].partition(":")
        try:
            if is_own:
                settings.channels[channel].checks[name] = options | {"digest": custom_modules.pin(module, home)}
        except ValueError as error:
            yield place, str(error)


def _each(settings: DatasetSettings) -> list[tuple[str, str, Any, Place]]:
    return [
        (channel, name, given, ("channels", channel, "checks", name))
        for channel, each in settings.channels.items()
        for name, given in each.checks.items()
    ]
