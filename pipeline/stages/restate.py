"""Folding stored windows again, after deliveries were taken back or read anew, or amendments were decided."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import count

import polars as pl

from ..ledger import Change, Snapshot
from ..model.errors import ExpiredError
from ..model.time import iso, time_of, within
from ..rules.fold import COUNTS, KEY, ROLE, Role, classify, in_order, stacked, unit_column
from ..rules.lateness import OUTSIDE_FOLD
from ..tables import objects
from ..tables.catalog import RAW_KINDS
from ..tables.expiry import frozen_before
from ..tables.packing import Packer
from ..tables.raw import stored_channels
from .append import as_stored
from .bookkeeping import WINDOW, cause_of, record_amendments, record_readings

_LINE = ("_delivery", "_line", *KEY)
_GROUP = ("_hour", "_delivery")
_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Edit:
    """The stored rows of the deliveries `dropped` go, and the rows `added` come, never held.

    A `supplement` changes nothing that is stored: it fills empty cells, and adds the lines that weren't there.
    """

    dropped: Collection[int] = ()
    added: pl.DataFrame | None = None
    supplement: bool = False
    # Without one, it is `backlog` or `revision`, by what enters the fold.
    cause: str | None = None


def restate(base: Snapshot, change: Change, hours: Iterable[int], edit: Edit) -> pl.DataFrame:
    """Folds these hours again, under the decisions in the change. Gives the counts of the added deliveries."""
    snapshot = base.preview(change)
    hours = {*hours, *(() if edit.added is None else edit.added["_hour"].unique())}
    if hours and min(hours) < (kept := frozen_before(snapshot)):
        raise ExpiredError(
            f"Readings before {iso(time_of(kept))} have expired, so the window of {iso(time_of(min(hours)))} can't "
            "be folded again. Its aggregates stay as they are; leave it out."
        )
    schema = dict.fromkeys(("_delivery", "n_new", "n_revised", "n_duplicate"), pl.Int64)
    counts = [_restate(base, snapshot, change, block, edit) for block in _blocks(snapshot, hours)]
    return pl.concat([pl.DataFrame(schema=schema), *counts], how="vertical_relaxed").group_by("_delivery").sum()


def _blocks(snapshot: Snapshot, hours: set[int]) -> list[range]:
    """Spans that hold these hours and that no object crosses: each within a day, and small where objects allow."""
    days = {hour // 24 * 24 + offset for hour in hours for offset in range(24)}
    stored = snapshot.table("objects", days).filter("live", pl.col("table").is_in(RAW_KINDS))
    crossed = {hour for first, stop in stored["hour", "hour_end"].unique().rows() for hour in range(first + 1, stop)}
    sizes = dict(stored.group_by("hour").agg(pl.col("n_records").sum()).rows())
    blocks: list[range] = []
    n_rows = 0
    for start in sorted(days - crossed):
        span = range(start, next(hour for hour in count(start + 1) if hour not in crossed))
        if hours.isdisjoint(span):
            continue
        size = sum(sizes.get(hour, 0) for hour in span)
        if blocks and blocks[-1].stop == start and start % 24 and n_rows + size <= _ROWS_AT_ONCE:
            blocks[-1], n_rows = range(blocks[-1].start, span.stop), n_rows + size
        else:
            blocks, n_rows = [*blocks, span], size
    return blocks


def _restate(base: Snapshot, snapshot: Snapshot, change: Change, hours: range, edit: Edit) -> pl.DataFrame:
    live = {kind: objects.live(snapshot, kind, hours) for kind in RAW_KINDS}
    old = stacked(*(objects.load(snapshot, kind, live[kind]).with_columns(_kind=pl.lit(kind)) for kind in RAW_KINDS))
    added = old.clear() if edit.added is None else edit.added.filter(within(hours, "_hour"))
    old, added = stacked(old, added.clear()), stacked(old.clear(), added)
    amendments = snapshot.table("amendments", hours).filter(pl.col("status") != "withdrawn")
    rows, fresh = _supplemented(old, added) if edit.supplement else _replaced(old, added, edit.dropped)
    if not edit.supplement:
        amendments = _released(change, amendments, added)

    waiting = amendments.filter(pl.col("status").is_in(OUTSIDE_FOLD))
    rows = rows.join(waiting.select(_hour="hour", _owner="delivery", _held=True), on=["_hour", "_owner"], how="left")
    folded = classify(rows.filter(pl.col("_held").is_null()), stored_channels(old))
    folded = _amend(base, snapshot, change, folded, fresh, added, amendments, edit)
    new = {
        "raw": folded.filter(ROLE != Role.DUPLICATE),
        "duplicates": folded.filter(ROLE == Role.DUPLICATE),
        "held": in_order(rows.filter("_held")),
    }
    owners = stacked(*new.values()).select(hour="_hour", delivery="_owner").unique()
    emptied = amendments.join(owners, on=["hour", "delivery"], how="anti")
    change.add("amendments", emptied.with_columns(status=pl.lit("withdrawn")))

    packer = Packer(base, change)
    for kind in RAW_KINDS:
        if not as_stored(in_order(old.filter(_kind=kind))).equals(as_stored(new[kind])):
            packer.retire(live[kind])
            packer.put(kind, as_stored(new[kind]))
    touched = _touched(old.filter(_kind="raw"), new["raw"], edit.cause)
    record_readings(base.preview(change), change, new["raw"], touched)
    return folded.join(added.select("_delivery").unique(), "_delivery", "semi").group_by("_delivery").agg(COUNTS)


def _replaced(old: pl.DataFrame, added: pl.DataFrame, dropped: Collection[int]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """All rows after a replacement, and those among the added that their delivery hadn't brought to the fold before."""
    same = ["_delivery", *KEY, *stored_channels(old)]
    fresh = added.join(old.filter(pl.col("_kind") != "held"), on=same, how="anti", nulls_equal=True)
    return stacked(old.filter(~pl.col("_delivery").is_in(list(dropped))), added), fresh


def _supplemented(old: pl.DataFrame, added: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """All rows after a supplement, and those among them that are new lines."""
    channels = stored_channels(old)
    both = old.join(added.unique(_LINE), on=_LINE, how="left", suffix="__new")
    units = [(name, unit_column(name)) for name in channels if unit_column(name) in old.columns]
    filled = both.with_columns(
        *(pl.coalesce(name, f"{name}__new") for name in channels),
        *(pl.when(pl.col(name).is_null()).then(f"{unit}__new").otherwise(unit).alias(unit) for name, unit in units),
    )
    fresh = added.join(old, on=_LINE, how="anti")
    return stacked(filled.select(old.columns), fresh), fresh


def _released(change: Change, amendments: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """What is read anew is never held, so the amendments that held it are applied."""
    theirs = added.select(pl.struct(hour="_hour", delivery="_delivery").unique()).to_series().implode()
    freed = pl.struct("hour", "delivery").is_in(theirs) & pl.col("status").is_in(OUTSIDE_FOLD)
    change.add("amendments", amendments.filter(freed).with_columns(status=pl.lit("applied")))
    return amendments.with_columns(status=pl.when(freed).then(pl.lit("applied")).otherwise("status"))


def _amend(
    base: Snapshot,
    snapshot: Snapshot,
    change: Change,
    folded: pl.DataFrame,
    fresh: pl.DataFrame,
    added: pl.DataFrame,
    amendments: pl.DataFrame,
    edit: Edit,
) -> pl.DataFrame:
    """Records an amendment where fresh rows change a closed window, and gives added rows to their amendments."""
    if added.is_empty():
        return folded
    existing = amendments.select(_hour="hour", _delivery="delivery", status="status")
    changing = folded.join(fresh, on=_LINE, how="semi").filter(within(snapshot.closed, "_hour"), ROLE != Role.DUPLICATE)
    groups = changing.group_by(_GROUP).agg(COUNTS).join(existing, on=_GROUP, how="anti")
    record_amendments(base, change, groups.with_columns(hour="_hour", delivery="_delivery", status=pl.lit("applied")))
    owning = pl.concat([existing.filter(~pl.col("status").is_in(OUTSIDE_FOLD)).select(_GROUP), groups.select(_GROUP)])
    owned = (fresh if edit.supplement else added).join(owning, on=_GROUP, how="semi").select(_LINE).unique()
    marked = folded.join(owned.with_columns(_owned=True), on=_LINE, how="left", maintain_order="left")
    return marked.with_columns(_owner=pl.when("_owned").then("_delivery").otherwise("_owner"))


def _touched(before: pl.DataFrame, after: pl.DataFrame, cause: str | None) -> pl.DataFrame:
    """The windows and devices whose rows in the fold differ."""
    on = [name for name in before.columns if name not in {"_kind", "_owner"}]
    came, went = (
        after.join(before, on=on, how="anti", nulls_equal=True),
        before.join(after, on=on, how="anti", nulls_equal=True),
    )
    by_role = cause_of(ROLE.eq(Role.NEW).any(), ROLE.eq(Role.REVISION).any()).replace("", "revision")
    why = pl.lit(cause) if cause else by_role
    return stacked(came, went).group_by(WINDOW).agg(first=pl.col("ts").min(), last=pl.col("ts").max(), cause=why)
