"""Moving stored readings to the windows that a new `snap` puts them in."""

import polars as pl

from ..ingest.revisions.recount import recount
from ..ingest.window_versions import WINDOW, record_amendments
from ..ledger import Change, Snapshot, marks
from ..model.errors import SettingsError
from ..model.ids import DELIVERY
from ..model.time import ALWAYS, hour_start
from ..rules.fold import RANK, in_order
from ..rules.lateness import OUTSIDE_FOLD, OWNER
from ..settings import DatasetSettings
from ..tables import objects
from ..tables.catalog import RAW_KINDS
from ..tables.raw import as_stored
from ..tables.storage.writer import Packer


def rewindow(base: Snapshot, change: Change, max_rows: int) -> None:
    """The change has the new settings already. Only the objects with a reading that moves are written anew."""
    snapshot = base.preview(change)
    old, new = base.settings, snapshot.settings
    if _grid(old) == _grid(new):
        return
    packer, moves, held = Packer(base, change), [], []
    for record in base.table("objects").filter("live", pl.col("table").is_in(RAW_KINDS)).iter_slices(1):
        kind = record["table"][0]
        if objects.load(snapshot, kind, record, [], old.device_hour() != new.device_hour()).is_empty():
            continue
        rows = objects.load(snapshot, kind, record).with_columns(_was=old.device_hour())
        has_moved = pl.col("_was") != pl.col("_hour")
        if kind == "held":
            held.append(rows.filter(has_moved).select("_was", "_hour", "_owner").unique())
        else:
            moves.append(rows.filter(has_moved).select("sid", "_was", "_hour").unique())
            # It was no part of any amendment of the window that it comes to.
            rows = rows.with_columns(_owner=pl.when(~has_moved).then("_owner"))
        packer.retire(record)
        packer.put(kind, as_stored(in_order(rows, RANK)))
    _widen_deliveries(base, change, new)
    if held:
        _keep_held(base, change, pl.concat(held).unique())
    if moves:
        moved = pl.concat(moves)
        windows = pl.concat([moved.select(WINDOW), moved.select(_hour="_was", sid="sid")]).unique()
        kept = windows.filter(pl.col("_hour") >= base.mark(marks.EXPIRED).get("lake_raw", ALWAYS.start))
        middle = hour_start(pl.col("_hour")).dt.offset_by("30m")
        recount(base, change, kept.with_columns(first=middle, last=middle, cause=pl.lit("settings")), max_rows)


def _grid(settings: DatasetSettings) -> object:
    return settings.snap and (settings.snap, settings.cadence)


def _widen_deliveries(base: Snapshot, change: Change, new: DatasetSettings) -> None:
    first = pl.min_horizontal("hour", new.device_hour("t0"))
    stop = pl.max_horizontal("hour_end", new.device_hour("t1") + 1)
    wider = base.table("deliveries").filter((first != pl.col("hour")) | (stop != pl.col("hour_end")))
    change.add("deliveries", wider.with_columns(hour=first, hour_end=stop))


def _keep_held(base: Snapshot, change: Change, moved: pl.DataFrame) -> None:
    """A held row takes its amendment's status along to its new window."""
    standing = base.table("amendments").filter(pl.col("status") != "withdrawn").with_columns(_owner=OWNER)
    needed = moved.join(standing, left_on=["_was", "_owner"], right_on=["hour", "_owner"]).rename({"_hour": "hour"})
    there = standing.join(needed, ["hour", "_owner"], "semi").filter(~pl.col("status").is_in(OUTSIDE_FOLD))
    if there.height:
        delivery = DELIVERY.spell(there["delivery"][0])
        raise SettingsError(
            f"sensorlake.yaml, datasets.{base.dataset_name}: `snap` would move held rows of {delivery} to a window "
            "where that delivery is applied. Change it back, accept those rows or retract the delivery, and try again."
        )
    fresh = needed.join(standing, ["hour", "_owner"], "anti").unique(["hour", "_owner"])
    record_amendments(base, change, fresh.with_columns(n_new=0, n_revised=0))
