"""How a dataset's schema may change, and the version that says how it did."""

from collections.abc import Iterator

import polars as pl

from ..ledger import Change, Snapshot, marks
from ..ledger.snapshot import parse_settings
from ..model.time import ALWAYS
from ..model.units import UNKNOWN
from ..settings import Channel, DatasetSettings
from ..tables.catalog import DERIVED
from ..tables.corrections import STANDS
from ..tables.devices import channels_on_record
from ..tables.expiry import frozen_before
from ..tables.names import named_records, renamed_by
from ..tables.storage.writer import Packer

_ANEW = "Change it back, or give the dataset a new name: the next run then builds it from the inbox, beside the old."
_RENAME = "Add it under a new name, with `from`."


def incompatibilities(snapshot: Snapshot, new: DatasetSettings) -> Iterator[str]:
    """Why these settings can't follow the lake's, each with the way forward."""
    old = snapshot.settings
    if not snapshot.mark(marks.STORED):
        return
    if old.stamp != new.stamp and "end" in (old.stamp, new.stamp):
        yield f"`stamp` can't change from {old.stamp} to {new.stamp}: stored readings would change windows. {_ANEW}"
    if old.time_unit != new.time_unit:
        yield f"`cadence` can't cross one millisecond: times are stored in {old.time_unit}. {_ANEW}"
    earlier = [parse_settings(stored).channels for stored in snapshot.log("settings")["settings"]]
    # Results whose inputs have expired stay as they are, so they would mix with those of the new meaning.
    is_frozen = frozen_before(snapshot) > ALWAYS.start
    if is_frozen and old.day_timezone != new.day_timezone:
        yield f"`day_timezone` can't change: the days whose readings have expired can't be cut anew. {_ANEW}"
    names = renamed_by(snapshot, new)
    for name, channel in new.channels.items():
        known_as = [name, *(former for former in names if names[former] == name)]
        was = next((channels[each] for channels in reversed(earlier) for each in known_as if each in channels), None)
        if was and (problem := _channel_problem(was, channel, is_frozen)):
            yield f"channel `{name}` {problem}"
        elif was and was.unit != channel.unit and (amounts := _with_amounts(snapshot, known_as)):
            yield (
                f"channel `{name}` has {amounts} in {was.unit}, which would be taken for {channel.unit}. Change the "
                "unit back, and either void them first or derive a channel in the new unit."
            )
    added = [name for name in new.channels if name not in old.channels and name not in names.values()]
    for name, what in channels_on_record(snapshot).items() if added else ():
        if name in old.channels and name not in new.channels and name not in names:
            yield (
                f"channel `{name}` has {what}, which would be lost if `{added[0]}` is its new name. If so, add "
                f"`was: [{name}]` to that. If not, remove the one channel, run, and then add the other."
            )


def _with_amounts(snapshot: Snapshot, channels: list[str]) -> str:
    """In words, the records of these channels whose numbers are in their unit."""
    theirs = STANDS & pl.col("channel").is_in(channels)
    return " and ".join(
        name for name in ("corrections", "visits") if named_records(snapshot, name).filter(theirs).height
    )


def _channel_problem(old: Channel, new: Channel, is_frozen: bool) -> str | None:
    if (old.kind == "text") != (new.kind == "text"):
        return f"can't change between text and numbers. {_RENAME}"
    if old.unit == UNKNOWN and not old.source_unit and new.source_unit in (None, new.unit):
        # To name a unit that was unknown changes no number.
        old = old.model_copy(update={"unit": new.unit})
    if is_frozen and (old.unit, old.kind) != (new.unit, new.kind):
        return f"can't change its unit or kind: results whose readings have expired can't follow. {_RENAME}"
    held = old.source_unit or old.unit
    if new.unit not in (old.unit, held) and old.is_read and new.is_read and new.kind != "text" and not new.source_unit:
        return (
            f"changes its unit from {old.unit} to {new.unit}, which would relabel numbers that are stored. Say what "
            f"the files hold: `source_unit: {held}` converts them, and `source_unit: {new.unit}` mends a wrong label."
        )
    return None


def withdraw_old_days(snapshot: Snapshot, change: Change, new: DatasetSettings) -> None:
    """Days of another zone have other names, so recomputing would put the new ones beside them, not in their place."""
    if snapshot.settings.day_timezone != new.day_timezone:
        of_days = pl.col("table").is_in([name for name, table in DERIVED.items() if table.grain == "day"])
        Packer(snapshot, change).retire(snapshot.table("objects").filter("live", of_days))
        days = snapshot.table("derivations").filter(of_days, pl.col("n_records") > 0)
        change.add("derivations", days.with_columns(n_records=0, changed=True, cause=pl.lit("settings"), digest=None))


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
    values |= {(name,) for name in settings.read_channels}
    return values | {(name, check) for name, channel in settings.channels.items() for check in channel.checks}
