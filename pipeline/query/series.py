"""The tables that are stored in objects."""

from collections.abc import Callable
from functools import partial

import polars as pl

from ..ledger import Snapshot
from ..model.flags import channel_of
from ..model.ids import DELIVERY
from ..rules.fold import in_order, stacked
from ..tables import objects
from ..tables.catalog import DERIVED
from ..tables.optional.filled import filled_channels
from ..tables.raw import folded
from .scope import Scope


def raw(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    channels = _read_channels(snapshot, scope)
    rows = folded(snapshot, scope.hours, scope.sids or None, channels, scope.times)
    return scope.narrow(rows.select("sid", "ts", *channels), "ts")


def versions(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    read = partial(objects.read, snapshot, hours=scope.hours, sids=scope.sids or None, times=scope.times)
    kinds = [read(kind).with_columns(held=kind == "held") for kind in ("raw", "held")]
    rows = scope.narrow(stacked(*kinds), "ts")
    received = snapshot.table("deliveries", rows["_delivery"].unique()).select("received_ts", _delivery="delivery")
    rows = in_order(rows.join(received, on="_delivery", how="left"))
    return rows.select(
        "sid",
        "ts",
        DELIVERY.column("_delivery"),
        pl.col("_line").alias("line"),
        "received_ts",
        *_read_channels(snapshot, scope),
        "held",
    )


def refined(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    table, channels = DERIVED["refined"], scope.channels_of(snapshot)
    others = snapshot.settings.channels.keys() - channels
    columns = [name for name in table.columns(snapshot.settings) if channel_of(name)[0] not in others]
    rows = objects.read(snapshot, "refined", scope.hours, scope.sids or None, columns, scope.times)
    return in_order(scope.narrow(rows.select(columns), "ts"), table.key)


def feature(name: str) -> Callable[[Snapshot, Scope], pl.DataFrame]:
    def view(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
        scope.channels_of(snapshot)
        sids = scope.sids if scope.sids and "sid" in DERIVED[name].key else None
        rows = scope.narrow(objects.read(snapshot, name, scope.hours, sids).drop("_hour"), DERIVED[name].time)
        DERIVED[name].vet(rows)
        return rows.sort(DERIVED[name].key)

    return view


def filled(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """What is stored of a channel that has lost its `fill` is no longer kept up to date."""
    return feature("filled")(snapshot, scope).filter(pl.col("channel").is_in(list(filled_channels(snapshot.settings))))


def _read_channels(snapshot: Snapshot, scope: Scope) -> list[str]:
    return [name for name in scope.channels_of(snapshot) if name in snapshot.settings.read_channels]
