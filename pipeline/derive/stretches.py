"""Which periods of a batch are computed in one go."""

import polars as pl

from ..ledger import Snapshot
from ..rules.periods import Grain, consecutive, each_hour, periods
from ..tables.raw import window_sizes

_LONGEST_BRIDGE = 32 * 24


def stretches(snapshot: Snapshot, grain: Grain, hours: pl.Series) -> list[pl.DataFrame]:
    """Consecutive periods that hold those starting in these hours, and the ones without readings between them.

    Each stretch has a fixed cost, which a slow or patchy series would otherwise pay for nearly every reading.
    """
    wanted = pl.when(pl.col("hour").is_in(hours.implode())).then("hour")
    each = periods(snapshot.settings, grain, range(hours[0], hours[-1] + 2))
    each = each.with_columns(_bridge=wanted.backward_fill() - wanted.forward_fill())
    each = each.filter(pl.col("_bridge") <= _LONGEST_BRIDGE)
    if (between := each.filter(pl.col("_bridge") > 0)).height:
        spread = each_hour(between.select("hour", "hour_end"), "at")
        read = spread.filter(pl.col("at").is_in(window_sizes(snapshot, spread["at"].to_list())["hour"].implode()))
        is_read = pl.col("hour").is_in(read["hour"].implode())
        each = each.filter(~is_read.any().over(wanted.forward_fill()) | wanted.is_not_null())
    return consecutive(each.drop("_bridge"))
