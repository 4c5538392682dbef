"""Telling the checks that were suggested from those that a person set or has changed since."""

import hashlib
from typing import Any

from ..settings import DatasetSettings
from .results import Suggestions
from .settings_file import Keys, SettingsFile, flow


def untouched(file: SettingsFile, dataset: str, settings: DatasetSettings) -> set[tuple[str, str]]:
    """The channel and name of each check that is just as it was suggested."""
    places = [(name, check) for name, channel in settings.channels.items() for check in channel.checks]
    written = {place: file.get(_keys(dataset, *place)) for place in places}
    return {place for place, (options, comment) in written.items() if comment == _mark(options)}


def write(file: SettingsFile, found: Suggestions) -> bool:
    """Saves the new and the updated checks, and says whether there were any."""
    changes = [(each.channel, c) for each in found.channels for c in each.checks if c.status in {"new", "updated"}]
    for channel, check in changes:
        file.set(_keys(found.dataset, channel, check.name), check.options, _mark(check.options))
    if changes:
        file.save()
    return bool(changes)


def _keys(dataset: str, channel: str, check: str) -> Keys:
    return "datasets", dataset, "channels", channel, "checks", check


def _mark(options: Any) -> str:
    """A comment that holds only for these very options, so any edit makes the check a person's own."""
    return f"suggested {hashlib.sha256(flow(options).encode()).hexdigest()[:6]}"
