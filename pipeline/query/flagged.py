"""The stretches that checks have flagged, and whether a person has reviewed them. The ledger alone tells."""

import polars as pl

from ..ledger import Snapshot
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
    return profiles.pieces(snapshot, checked)


def stretches(snapshot: Snapshot, pieces: pl.DataFrame) -> pl.DataFrame:
    """What these pieces add up to, sorted, with the columns of `rules.stretches.joined`."""
    pieces = pieces.with_columns(pl.col("first", "last", "next").cast(pl.Int64))
    whole = joined(pieces.sort(*SERIES, "hour", "piece"), reviews_of(snapshot), snapshot.closed.stop * HOUR_US)
    return whole.with_columns(
        pl.col("start", "end", "open_from", "open_to").cast(TIME), pl.col("length", "failed").cast(pl.Duration("us"))
    )
