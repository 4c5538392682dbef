"""Derivation in shards of hours: any process computes a shard, and one commits them.

A derivation records the snapshot that it was computed from, so newer inputs only make it stale again.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import partial
from typing import Any, TypeVar

import polars as pl

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..ledger.prepared import PreparedChange
from ..rules.periods import each_hour
from ..tables import staleness
from ..tables.catalog import DERIVED
from ..tables.staleness import directly_stale
from . import inputs
from .recompute import derive, derive_as_recorded

_T = TypeVar("_T")


def plan(dataset: Dataset, name: str, n_hours: int) -> list[range]:
    """The stale periods of a table, as ranges of hours that share none of them."""
    inputs.renew(dataset, name)
    stale = directly_stale(dataset.head(), DERIVED[name])
    # A local day may share its first hour with the day before, but never its second.
    inside = pl.col("hour") + int(DERIVED[name].grain == "day")
    spans = stale.group_by(shard=pl.col("hour") // n_hours).agg(first=inside.min(), last=inside.max()).sort("shard")
    return [range(first, last + 1) for _, first, last in spans.rows()] if spans.height > 1 else []


def prepare(dataset: Dataset, name: str, hours: range) -> list[PreparedChange]:
    """Computes the stale periods in these hours and stores their objects, a prepared change per batch."""
    preparing = _Preparing(dataset)
    derive_as_recorded(preparing, name, hours)
    return preparing.changes


def commit(dataset: Dataset, name: str, changes: Iterable[PreparedChange]) -> Counter[str]:
    """Commits the changes that hold, and computes whatever is left. Counts those `as_prepared`, and those `redone`."""

    def decide(prepared: PreparedChange, snapshot: Snapshot, change: Change) -> str:
        if not prepared.is_current(snapshot) or _is_overtaken(prepared, name, snapshot):
            return "redone"
        prepared.put_in(change)
        return "as_prepared"

    def settle(snapshot: Snapshot, change: Change) -> None:
        if directly_stale(snapshot, DERIVED[name]).is_empty():
            staleness.settle(snapshot, change, DERIVED[name])

    kind = "refine" if name == "refined" else "aggregate"
    outcomes = Counter(dataset.transact(kind, partial(decide, prepared)) for prepared in changes)
    if not derive(dataset, name).hours and outcomes["as_prepared"]:
        # No shard saw the whole, so none could say that the table is up to date.
        dataset.transact(kind, settle)
    return outcomes


def _is_overtaken(prepared: PreparedChange, name: str, head: Snapshot) -> bool:
    """Whether somebody else has written the table in the hours that the change writes or retires."""
    own = _hours(prepared.records["derivations"], prepared.records.get("objects"))
    near = range(min(own) - 24, max(own) + 1)
    others = (head.log(each, near, after=prepared.base).filter(table=name) for each in ("derivations", "objects"))
    return bool(own & _hours(*others))


def _hours(derivations: pl.DataFrame, objects: pl.DataFrame | None = None) -> set[int]:
    return {*derivations["hour"], *(each_hour(objects, "at")["at"] if objects is not None else ())}


class _Preparing(Dataset):
    """A dataset that stays at one commit, and keeps as prepared changes what it would have committed."""

    def __init__(self, real: Dataset) -> None:
        super().__init__(**{field.name: getattr(real, field.name) for field in fields(real) if field.init})
        self._base, self.changes = real.head(), list[PreparedChange]()

    def head(self) -> Snapshot:
        return self._base

    def transact(self, kind: str, decide: Callable[[Snapshot, Change], _T], *args: Any, **options: Any) -> _T:
        change = Change(kind, self.clock(), self._base.ts)
        result = decide(self._base, change)
        if change:
            self.changes.append(PreparedChange.of(self._base, change))
        return result
