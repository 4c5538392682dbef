"""Flagged stretches: consecutive values of a device's channel that checks flag, with no hole above `max_gap`.

Each hour's part of one is a *piece*, which depends on that hour alone. Times are in microseconds here.
"""

import numpy as np
import polars as pl

from ..model.flags import Flag

SERIES = ("sid", "channel")
_NEVER = 2**62
_SECOND = 1_000_000


def joined(pieces: pl.DataFrame, reviews: pl.DataFrame, published_until: int) -> pl.DataFrame:
    """The whole stretches, from sorted pieces with `next`, the time of the following reading, and its `next_hour`.

    `open_from` and `open_to` bound the first part that no review covers, and `failed` is how long it failed.
    """
    first, last = pl.col("first"), pl.col("last")
    follows = pl.all_horizontal(
        *(pl.col(key) == pl.col(key).shift() for key in SERIES),
        pl.col("opens"),
        pl.col("hour") == pl.col("next_hour").shift(),
        first - last.shift() <= pl.col("max_gap"),
    )
    due = last + pl.col("cadence")
    # A review up to the end must not take in the next reading, even one that comes early or isn't published yet.
    end = pl.min_horizontal(due, pl.col("next").fill_null((last + _SECOND).clip(published_until))).clip(last + 1)
    pieces = pieces.with_columns(_stretch=(~follows.fill_null(False)).cum_sum(), _end=end, _due=due)
    pieces = pieces.with_row_index("_piece")
    pieces = pieces.join(_unreviewed(pieces, reviews), "_piece", "left", maintain_order="left")
    whole = pieces.group_by("_stretch", maintain_order=True).agg(
        pl.col(*SERIES).first(),
        pl.col("n", "n_failed").sum(),
        pl.col("open_from", "open_to").min(),
        pl.col("checks").unique().str.join("+"),
        start=first.first(),
        end=pl.col("_end").last(),
        length=pl.col("_due").last() - first.first(),
    )
    names = {each: "+".join(sorted(set(each.split("+")))) for each in whole["checks"].unique()}
    return whole.drop("_stretch").with_columns(
        pl.col("checks").replace(names),
        open_to=pl.col("open_to").clip(upper_bound=pl.col("end")),
        verdict=pl.when(pl.col("n_failed") > 0).then(Flag.FAIL.value).otherwise(Flag.SUSPECT.value).cast(pl.Int8),
        failed=(pl.col("length").cast(pl.Float64) * pl.col("n_failed") / pl.col("n")).round().cast(pl.Int64),
    )


def _unreviewed(pieces: pl.DataFrame, reviews: pl.DataFrame) -> pl.DataFrame:
    """For each piece that has a reading without a review: the first such, and where the next review begins."""
    named = pl.col("sid").is_in(reviews["sid"].implode())
    found = [pieces.filter(~named).select("_piece", open_from="first", open_to=pl.lit(_NEVER, pl.Int64))]
    for (sid, channel), own in pieces.filter(named).partition_by(SERIES, as_dict=True).items():
        starts, ends = _between(reviews.filter(pl.col("sid") == sid, (pl.col("channel") == channel).fill_null(True)))
        met = pl.int_ranges(ends.search_sorted(own["first"], "right"), starts.search_sorted(own["last"], "right"))
        pairs = own.select("_piece", "first", "last", "step", _span=met).explode("_span").drop_nulls("_span")
        pairs = pairs.with_columns(_from=starts.gather(pairs["_span"]), open_to=ends.gather(pairs["_span"]))
        # Two reviews may leave time between them in which there is no reading.
        first, step = pl.col("first"), pl.col("step")
        pairs = pairs.select(
            "_piece", "open_to", open_from=first - (first - pl.col("_from").clip(first)) // step * step
        )
        pairs = pairs.filter(pl.col("open_from") < pl.col("open_to")).unique("_piece", keep="first")
        found.append(pairs.select(found[0].columns))
    return pl.concat(found)


def _between(reviews: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The starts and ends of the spans that no review covers, or whose latest one clears them."""
    spans = reviews.select(pl.col("start", "end").dt.epoch("us"), "verdict")
    edges = np.unique([-_NEVER, _NEVER, *spans["start"], *spans["end"]])
    is_open = np.ones(len(edges) - 1, np.int8)
    for start, end, verdict in spans.iter_rows():
        is_open[slice(*np.searchsorted(edges, [start, end]))] = verdict == Flag.NOT_EVALUATED
    turns = np.diff(is_open, prepend=0, append=0)
    return pl.Series(edges[turns > 0]), pl.Series(edges[turns < 0])
