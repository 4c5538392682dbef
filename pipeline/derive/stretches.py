"""Which periods of a batch are computed in one go."""

import polars as pl

from ..ledger import Snapshot
from ..rules.periods import Grain, consecutive, each_hour, periods
from ..tables.raw import window_sizes

_LONGEST_BRIDGE = 32 * 24
# So many hours and readings are computed in the time that it takes to begin another stretch.
_FEW_HOURS, _FEW_ROWS = 72, 50_000


def stretches(snapshot: Snapshot, grain: Grain, hours: pl.Series, max_rows: int) -> list[pl.DataFrame]:
    """Consecutive periods that hold those starting in these hours, and those between them that have few readings.

    Each stretch has a fixed cost, which a slow or patchy series would otherwise pay for nearly every reading, and a new
    threshold for every hour that it moves. No stretch takes in more than `max_rows` readings that nobody asked for.
    """
    wanted = pl.when(pl.col("hour").is_in(hours.implode())).then("hour")
    each = periods(snapshot.settings, grain, range(hours[0], hours[-1] + 2))
    each = each.with_columns(_bridge=wanted.backward_fill() - wanted.forward_fill(), _after=wanted.forward_fill())
    each = each.filter(pl.col("_bridge") <= _LONGEST_BRIDGE)
    if (between := each.filter(pl.col("_bridge") > 0)).height:
        spread = each_hour(between.select("hour", "hour_end", "_after", "_bridge"), "at")
        sizes = window_sizes(snapshot, spread["at"].to_list()).rename({"hour": "at"})
        n_rows = pl.col("n_records")
        gaps = spread.join(sizes, "at").group_by("_after", "_bridge").agg(n_rows.sum()).sort("_after")
        overflows = n_rows.cum_sum() // max_rows > (n_rows.cum_sum() - n_rows) // max_rows
        dear = gaps.filter((pl.col("_bridge") > _FEW_HOURS) | (n_rows > _FEW_ROWS) | overflows)
        each = each.filter(~pl.col("_after").is_in(dear["_after"].implode()) | wanted.is_not_null())
    return consecutive(each.drop("_bridge", "_after"))
