"""Which deliveries a person means."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from ...ledger import Snapshot
from ...model.errors import UsageError
from ...model.ids import DELIVERY
from ...store.inbox import glob_pattern


@dataclass(frozen=True)
class Selection:
    """All that is given must hold. A delivery matches a time range if any of its readings may lie in it."""

    ids: Sequence[str | int] = ()
    path: str | None = None
    sid: str | None = None
    start: datetime | None = None
    end: datetime | None = None

    def of(self, snapshot: Snapshot) -> pl.DataFrame:
        """The deliveries that stand, or are in quarantine. It is an error if there are none."""
        if not (self.ids or self.path or self.sid or self.start or self.end):
            raise UsageError("Say which deliveries: give their ids, or --path, --sid, --from or --to.")
        numbers = [DELIVERY.parse(each) for each in self.ids]
        found = snapshot.table("deliveries", numbers or None).filter(
            pl.col("status").is_in(["ingested", "quarantined"])
        )
        if unknown := sorted(set(numbers) - set(found["delivery"])):
            raise UsageError(
                f"There is no delivery {DELIVERY.spell(unknown[0])}, or it is retracted. "
                "The `deliveries` table lists them."
            )
        if self.path:
            pattern = glob_pattern(self.path)
            paths = [
                p
                for p in found["path"].unique()
                if p == self.path or pattern.fullmatch(p) or pattern.fullmatch(p.rsplit("/", 1)[-1])
            ]
            found = found.filter(pl.col("path").is_in(paths))
        if self.sid:
            found = found.filter(pl.col("sids").is_in([s for s in found["sids"].unique() if self.sid in json.loads(s)]))
        if self.start:
            found = found.filter(pl.col("t1") >= self.start)
        if self.end:
            found = found.filter(pl.col("t0") < self.end)
        if found.is_empty():
            raise UsageError("No delivery matches. The `deliveries` table lists their paths and times.")
        return found.sort("delivery")


def hours_of(deliveries: pl.DataFrame) -> list[int]:
    """The windows in which these deliveries may have rows."""
    spans = deliveries.drop_nulls("hour").select("hour", "hour_end").unique()
    return spans.select(pl.int_ranges("hour", "hour_end").explode().unique()).to_series().to_list()
