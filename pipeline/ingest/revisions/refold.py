"""Folding stored windows again, after deliveries were taken back or read anew, or amendments were decided."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

from ...ledger import Change, Snapshot
from ...model.errors import ExpiredError
from ...model.time import iso, time_of, within
from ...model.units import unit_column
from ...rules.fold import COUNTS, KEY, ROLE, Role, classify, in_order, stacked
from ...rules.lateness import OUTSIDE_FOLD, OWNER
from ...tables import objects
from ...tables.catalog import RAW_KINDS
from ...tables.expiry import frozen_before
from ...tables.raw import as_stored, stored_channels
from ...tables.storage.writer import Packer
from ..window_versions import WINDOW, cause_of, record_amendments, record_readings
from .slices import Slice, slices

_LINE = ("_delivery", "_line", *KEY)
_GROUP = ("_hour", "_delivery")
_COUNTS = pl.Schema(dict.fromkeys(("_delivery", "n_new", "n_revised", "n_duplicate"), pl.Int64))
_OWNERS = pl.Schema({"hour": pl.Int64, "_owner": pl.Int64})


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


def refold(base: Snapshot, change: Change, hours: Iterable[int], edit: Edit, max_rows: int) -> pl.DataFrame:
    """Folds these hours again, under the decisions in the change. Gives the counts of the added deliveries."""
    snapshot = base.preview(change)
    hours = {*hours, *(() if edit.added is None else edit.added["_hour"].unique())}
    if hours and min(hours) < (kept := frozen_before(snapshot)):
        raise ExpiredError(
            f"Readings before {iso(time_of(kept))} have expired, so the window of {iso(time_of(min(hours)))} can't "
            "be folded again. Its aggregates stay as they are; leave it out."
        )
    if edit.added is not None and not edit.supplement:
        _release(change, _standing(snapshot, hours), edit.added)
        snapshot = base.preview(change)
    counts, owners = [pl.DataFrame(schema=_COUNTS)], [pl.DataFrame(schema=_OWNERS)]
    for part in slices(snapshot, hours, _gaining(edit), max_rows):
        counted, owning = _refold(base, snapshot, change, part, edit)
        counts.append(counted)
        owners.append(owning)
    emptied = (
        _standing(snapshot, hours).with_columns(_owner=OWNER).join(pl.concat(owners), on=list(_OWNERS), how="anti")
    )
    change.add("amendments", emptied.with_columns(status=pl.lit("withdrawn")))
    return stacked(*counts).group_by("_delivery").sum()


def _standing(snapshot: Snapshot, hours: objects.Hours) -> pl.DataFrame:
    return snapshot.table("amendments", hours).filter(pl.col("status") != "withdrawn")


def _gaining(edit: Edit) -> set[str] | None:
    """The devices of the added rows, unless two share a delivery: an amendment is counted in one go."""
    if edit.added is None:
        return set()
    pairs = edit.added.select("_delivery", "sid").unique()
    return set(pairs["sid"]) if pairs["_delivery"].is_unique().all() else None


def _refold(
    base: Snapshot, snapshot: Snapshot, change: Change, part: Slice, edit: Edit
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Gives the counts of the added deliveries, and the amendments that own rows."""
    live = {kind: part.objects.filter(table=kind) for kind in RAW_KINDS}
    old = stacked(
        *(
            objects.load_hours(snapshot, kind, live[kind], part.hours).with_columns(_kind=pl.lit(kind))
            for kind in RAW_KINDS
        )
    )
    added = old.clear() if edit.added is None else edit.added.filter(within(part.hours, "_hour"))
    added = added if part.sid is None else added.filter(sid=part.sid)
    old, added = stacked(old, added.clear()), stacked(old.clear(), added)
    amendments = _standing(snapshot, part.hours)
    rows, fresh = _supplemented(old, added) if edit.supplement else _replaced(old, added, edit.dropped)

    waiting = amendments.filter(pl.col("status").is_in(OUTSIDE_FOLD))
    rows = rows.join(waiting.select(_hour="hour", _owner=OWNER, _held=True), on=["_hour", "_owner"], how="left")
    folded = classify(rows.filter(pl.col("_held").is_null()), stored_channels(old))
    folded = _amend(base, snapshot, change, folded, fresh, added, amendments, edit)
    new = {
        "raw": folded.filter(ROLE != Role.DUPLICATE),
        "duplicates": folded.filter(ROLE == Role.DUPLICATE),
        "held": in_order(rows.filter("_held")),
    }
    del rows

    packer = Packer(base, change)
    for kind in RAW_KINDS:
        if part.is_cut or not as_stored(in_order(old.filter(_kind=kind))).equals(as_stored(new[kind])):
            # An object that several slices share is retired by the first of them.
            packer.retire(live[kind].filter(pl.col("hour") >= part.hours.start))
            packer.put(kind, as_stored(new[kind]))
    touched = _touched(old.filter(_kind="raw"), new["raw"], edit.cause)
    record_readings(base.preview(change), change, new["raw"], touched)
    counts = folded.join(added.select("_delivery").unique(), "_delivery", "semi").group_by("_delivery").agg(COUNTS)
    return counts, stacked(*new.values()).select(hour="_hour", _owner="_owner").unique()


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


def _release(change: Change, amendments: pl.DataFrame, added: pl.DataFrame) -> None:
    """What is read anew is never held, so the amendments that held it are applied."""
    theirs = added.select(pl.struct(hour="_hour", delivery="_delivery").unique()).to_series().implode()
    freed = pl.struct("hour", "delivery").is_in(theirs) & pl.col("status").is_in(OUTSIDE_FOLD)
    change.add("amendments", amendments.filter(freed).with_columns(status=pl.lit("applied")))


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
    existing = amendments.select(_hour="hour", _delivery="delivery", status="status", _own=OWNER)
    changing = folded.join(fresh, on=_LINE, how="semi").filter(within(snapshot.closed, "_hour"), ROLE != Role.DUPLICATE)
    groups = changing.group_by(_GROUP).agg(COUNTS).join(existing, on=_GROUP, how="anti")
    record_amendments(base, change, groups.with_columns(hour="_hour", delivery="_delivery", status=pl.lit("applied")))
    applied = existing.filter(~pl.col("status").is_in(OUTSIDE_FOLD)).group_by(_GROUP).agg(pl.col("_own").max())
    owning = pl.concat([applied, groups.select(*_GROUP, _own="_delivery")])
    owned = (fresh if edit.supplement else added).join(owning, on=_GROUP).select(*_LINE, "_own").unique()
    marked = folded.join(owned, on=_LINE, how="left", maintain_order="left")
    return marked.with_columns(_owner=pl.coalesce("_own", "_owner"))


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
