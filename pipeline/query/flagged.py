"""The stretches that checks have flagged, and whether a person has reviewed them. The ledger alone tells."""

import polars as pl

from ..ledger import Snapshot
from ..ledger.records import RECORDS
from ..model.time import HOUR_US, TIME
from ..rules.stretches import SERIES, joined
from ..tables import profiles
from ..tables.names import reviews_of
from .scope import Scope


def flagged(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """A stretch is in scope, and whole, if any of it is."""
    scope.channels_of(snapshot)
    status = pl.when(pl.col("open_from").is_null()).then(pl.lit("reviewed")).otherwise(pl.lit("open"))
    rows = stretches(snapshot, scope.narrow(pieces(snapshot), None)).with_columns(status=status)
    return scope.narrow(
        rows.select(*SERIES, "start", "end", "verdict", "checks", "n", "status", "n_failed"), "start", "end"
    )


def pieces(snapshot: Snapshot) -> pl.DataFrame:
    checked = [name for name, channel in snapshot.settings.channels.items() if channel.checks]
    found = profiles.standing(snapshot, "flags") if checked else pl.DataFrame(schema=RECORDS["flags"].columns)
    return found.filter(pl.col("channel").is_in(checked))


def stretches(snapshot: Snapshot, pieces: pl.DataFrame) -> pl.DataFrame:
    """What these pieces add up to, sorted, with the columns of `rules.stretches.joined`."""
    pieces = _with_next(snapshot, pieces).with_columns(pl.col("first", "last", "next").cast(pl.Int64))
    whole = joined(pieces.sort(*SERIES, "hour", "piece"), reviews_of(snapshot), snapshot.closed.stop * HOUR_US)
    return whole.with_columns(
        pl.col("start", "end", "open_from", "open_to").cast(TIME), pl.col("length", "failed").cast(pl.Duration("us"))
    )


def _with_next(snapshot: Snapshot, pieces: pl.DataFrame) -> pl.DataFrame:
    """Gives a piece that has its hour's last value the next hour with one, and that hour's first reading."""
    closing = pieces.filter(pl.col("next").is_null()).drop("next").sort("hour")
    found = [pieces.drop_nulls("next").with_columns(next_hour=pl.lit(None, pl.Int64))]
    if closing.height:
        hours = range(closing["hour"][0] + 1, closing["hour"][-1] + closing["max_gap"].top_k(1).item() // HOUR_US + 2)
        later = profiles.standing(snapshot, "profiles", hours).filter(pl.col("sid").is_in(closing["sid"].implode()))
        later = later.sort("hour")
        for (channel,), own in closing.partition_by("channel", as_dict=True).items():
            valued = later.filter(~profiles.is_blank(channel)).select("sid", next_hour="hour", next="first")
            found.append(
                own.join_asof(
                    valued,
                    left_on="hour",
                    right_on="next_hour",
                    by="sid",
                    strategy="forward",
                    allow_exact_matches=False,
                    check_sortedness=False,
                )
            )
    return pl.concat(found, how="diagonal")
