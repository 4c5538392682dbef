"""How a dataset's schema may change, and the version that says how it did."""

import json
from collections.abc import Iterator

from ..ledger import Snapshot
from ..settings import DatasetSettings

_ANEW = "Change it back, or give the dataset a new name: the next run then builds it from the inbox, beside the old."


def incompatibilities(snapshot: Snapshot, new: DatasetSettings) -> Iterator[str]:
    """Why these settings can't follow the lake's, each with the way forward."""
    old = snapshot.settings
    if not snapshot.mark("stored"):
        return
    if old.stamp != new.stamp and "end" in (old.stamp, new.stamp):
        yield f"`stamp` can't change from {old.stamp} to {new.stamp}: stored readings would change windows. {_ANEW}"
    if old.time_unit != new.time_unit:
        yield f"`cadence` can't cross one millisecond: times are stored in {old.time_unit}. {_ANEW}"
    earlier = [json.loads(stored)["channels"] for stored in snapshot.log("settings")["settings"]]
    for name, channel in new.channels.items():
        was = next((channels[name] for channels in reversed(earlier) if name in channels), None)
        if was is None:
            continue
        if (was["kind"] == "text") != (channel.kind == "text"):
            yield f"channel `{name}` can't change between text and numbers. Add it under a new name, with `from`."
        elif was["unit"] != channel.unit and channel.is_read and channel.kind != "text" and not channel.source_unit:
            held = was["source_unit"] or was["unit"]
            yield (
                f"channel `{name}` changes its unit from {was['unit']} to {channel.unit}, which would relabel numbers "
                f"that are stored. Say what the files hold: `source_unit: {held}` converts them, and "
                f"`source_unit: {channel.unit}` mends a wrong label."
            )


def next_version(version: str, old: DatasetSettings, new: DatasetSettings) -> str:
    """Major if a column goes or changes its meaning, minor if one comes, patch if only a description changes."""
    major, minor, patch = map(int, version.split("."))
    if _columns(old) - _columns(new):
        return f"{major + 1}.0.0"
    if _columns(new) - _columns(old):
        return f"{major}.{minor + 1}.0"
    is_reworded = any(channel.desc != old.channels[name].desc for name, channel in new.channels.items())
    return f"{major}.{minor}.{patch + is_reworded}"


def _columns(settings: DatasetSettings) -> set[tuple[str | None, ...]]:
    values: set[tuple[str | None, ...]] = {(name, c.unit, c.kind) for name, c in settings.channels.items()}
    return values | {(name, check) for name, channel in settings.channels.items() for check in channel.checks}
