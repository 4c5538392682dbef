"""Fewer points that draw the same picture: no extreme is dropped, and no gap is bridged.

Rows have `sid`, `t` (microseconds since 1970) and `y`, and are sorted by the first two. `width` is the length of the
time slots, in microseconds, from each of which only a few readings are kept.
"""

import polars as pl

from ...model.flags import Flag
from ...model.runs import begins

_T, _Y = pl.col("t"), pl.col("y")
_READINGS = pl.Schema({"sid": pl.String, "t": pl.Int64, "y": pl.Float64, "max_gap": pl.Int64})
MARKS = pl.Schema({"sid": pl.String, "check": pl.String, "flag": pl.Int8, "t": pl.Int64, "y": pl.Float64})


def marks(rows: pl.DataFrame, verdicts: dict[str, str], width: pl.Expr) -> pl.DataFrame:
    """The lowest and highest flagged reading of each slot, by check and flag. `verdicts` gives each check's column."""
    found = [pl.DataFrame(schema=MARKS)]
    for check, column in verdicts.items():
        flagged = rows.filter(pl.col(column).is_in([Flag.SUSPECT.value, Flag.FAIL.value]), _Y.is_not_null())
        flagged = flagged.with_columns(check=pl.lit(check), flag=pl.col(column), slot=_T // width).with_row_index("row")
        found.append(flagged[_extremes(flagged, ["sid", "flag", "slot"]).unique().sort()].select(MARKS.names()))
    return pl.concat(found)


class Line:
    """Thins series that come in batches, one time range after another, as if they had come at once."""

    def __init__(self, width: pl.Expr) -> None:
        self._width = width
        self._last = pl.DataFrame(schema=_READINGS)
        self._parts = [pl.DataFrame(schema={**_READINGS, "starts": pl.Boolean}).drop("max_gap")]

    def add(self, rows: pl.DataFrame) -> None:
        """The rows also have `max_gap`: beyond it, the reading before is no neighbour."""
        rows = rows.select(pl.col(name).cast(dtype) for name, dtype in _READINGS.items())
        if self._last.height:
            rows = pl.concat([self._last, rows]).sort("sid", maintain_order=True)
        self._parts.append(_thinned(rows, self._width).join(self._last, ["sid", "t"], "anti", maintain_order="left"))
        self._last = rows.filter(pl.col("sid").ne_missing(pl.col("sid").shift(-1)))

    def points(self) -> pl.DataFrame:
        """`sid`, `t`, `y`, and `starts` where an unbroken piece begins."""
        return pl.concat(self._parts).sort("sid", maintain_order=True)


def _thinned(rows: pl.DataFrame, width: pl.Expr) -> pl.DataFrame:
    """The lowest and highest reading of each slot and the ends of each gap."""
    is_start = (pl.col("sid") != pl.col("sid").shift()) | (_T.diff() > pl.col("max_gap")) | _Y.shift().is_null()
    rows = rows.select("sid", "t", "y", run=is_start.fill_null(True).cum_sum(), slot=_T // width).drop_nulls("y")
    rows = rows.with_columns(slot=pl.struct("sid", "slot").rle_id()).with_row_index("row")
    is_edge = begins("run") | pl.col("run").ne_missing(pl.col("run").shift(-1))
    # A flickering sensor has a gap every other reading, so only a slot's first and last edge are kept.
    edges = rows.filter(is_edge).group_by("slot").agg(first=pl.col("row").min(), last=pl.col("row").max())
    kept = pl.concat([_extremes(rows, ["slot"]), edges["first"], edges["last"]]).unique().sort()
    return rows[kept].select("sid", "t", "y", starts=begins("run"))


def _extremes(rows: pl.DataFrame, by: list[str]) -> pl.Series:
    row = pl.col("row")
    found = rows.group_by(by).agg(low=row.get(_Y.arg_min()), high=row.get(_Y.arg_max()))
    return pl.concat([found["low"], found["high"]])
