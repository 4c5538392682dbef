"""The tables that say what arrived, what is stored and what was committed."""

import polars as pl

from ..ledger import Snapshot
from ..model.ids import DELIVERY
from ..model.time import hour_start
from ..tables.overflow import overflowed
from ..tables.windows import standing_lines, still_rejected
from .scope import Scope


def deliveries(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = snapshot.table("deliveries").filter(pl.col("status") != "superseded")
    if scope.sids:
        rows = rows.filter(_words("sids").list.eval(pl.element().is_in(scope.sids)).list.any())
    rows = rows.select(
        "received_ts",
        DELIVERY.column("delivery"),
        *("path", "status", "n_rows", "n_new", "n_revised", "n_duplicate", "n_rejected"),
        _joined("unmapped").alias("unmapped_columns"),
        "error",
        _joined("missing").alias("missing_channels"),
        *("n_unreadable", "t0", "t1", "offset", "size", "sha256", "idemp_key", "by", "reason"),
    )
    return scope.narrow(rows, "received_ts").sort("received_ts", "delivery_id")


def rejected(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = _with_path(snapshot, still_rejected(snapshot, snapshot.log("rejected", scope.hours)))
    return rows.select(
        DELIVERY.column("delivery"), "line", pl.col("code").alias("audit_error_code"), "reason", "text", "path"
    )


def unreadable(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = _with_path(snapshot, standing_lines(snapshot, scope.narrow(snapshot.log("unreadable"), "ts")))
    return rows.select(DELIVERY.column("delivery"), "line", "channel", "text", "sid", "ts", "path")


def objects(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = snapshot.table("objects").filter("live")
    if scope.sids:
        rows = rows.filter(pl.col("sid").is_in(scope.sids).fill_null(True))
    uri = pl.lit(snapshot.store.uri("x")[:-1]) + pl.col("key")
    rows = rows.select("zone", uri.alias("uri"), "hash_sha256", "n_records", "size_bytes", "t0", "t1", "table")
    rows = rows.with_columns(_until=pl.col("t1").dt.offset_by("1us"))
    return scope.narrow(rows, "t0", "_until").drop("_until").sort("zone", "uri")


def commits(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    columns = ("commit", "ts", "kind", "by", "reason", "clock_set", "producer", "event_id", "trace_id", "span_id")
    return scope.narrow(snapshot.log("commits").select(columns), "ts").sort("commit")


def repairs(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    edges = {"start": hour_start(pl.col("hour")), "end": hour_start(pl.col("hour_end"))}
    rows = snapshot.log("repairs").with_columns(**edges)
    rows = rows.select("recorded_ts", "outcome", "table", *edges, "n_lost", "text", "key", "by", "reason", "commit")
    return scope.narrow(rows, "recorded_ts").sort("recorded_ts", maintain_order=True)


def _with_path(snapshot: Snapshot, lines: pl.DataFrame) -> pl.DataFrame:
    paths = snapshot.table("deliveries", lines["delivery"].unique()).select("delivery", "path")
    return lines.join(paths, on="delivery").sort("delivery", "line", maintain_order=True)


def _words(column: str) -> pl.Expr:
    return pl.col(column).str.json_decode(pl.List(pl.String))


def _joined(column: str) -> pl.Expr:
    return _words(column).list.join(", ").replace("", None)


def overflow(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """The files that came while staging was full, and what has become of them."""
    files = overflowed(snapshot).select("seen_ts", "path", "size", "policy", "status", "by", "reason")
    return scope.narrow(files, "seen_ts").sort("seen_ts", "path")
