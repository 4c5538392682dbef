"""The deliveries that findings rest on, out of all that there have been."""

import polars as pl

from ..ledger import Snapshot
from ..ledger.summaries import Summary
from ..model.runs import by_runs

IS_TAKEN = pl.col("status") == "ingested"
HAS_DOUBTS = pl.col("meta").str.contains('"doubts"', literal=True)
# What deliveries share that state the same units for the same channels.
UNITS = (
    pl.col("missing"),
    pl.col("settings"),
    *(pl.col("meta").str.json_path_match(f"$.{name}").alias(name) for name in ("units", "row_units")),
)
_LOGGER = ("sids", "source")


def is_early(snapshot: Snapshot) -> pl.Expr:
    return pl.col("t1") > pl.col("received_ts") + snapshot.settings.max_future


def overruled_units(snapshot: Snapshot) -> dict[str, str]:
    return {name: each.source_unit for name, each in snapshot.settings.read_channels.items() if each.source_unit}


def serial_runs(snapshot: Snapshot) -> pl.DataFrame:
    """Each stretch of one device's deliveries, from one source, whose headers give one serial number."""
    runs = _joined(SERIALS(snapshot))
    if runs.select((pl.col("t0") <= pl.col("last_t0").shift().over(_LOGGER)).any()).item():
        # Files of two instruments alternate in time, and came far apart.
        runs = _joined(pl.concat(_with_serials(snapshot, span) for span in snapshot.spans("deliveries")))
    return runs.with_columns(before=pl.col("serial").shift().over(_LOGGER))


def _telling(snapshot: Snapshot, numbers: range) -> pl.DataFrame:
    """Those in quarantine, those with text that was kept, and the last that was taken of each set of devices."""
    rows, has_text = snapshot.table("deliveries", numbers), (pl.col("n_rejected") > 0) | (pl.col("n_unreadable") > 0)
    is_last = pl.col("delivery") == pl.col("delivery").filter(IS_TAKEN).max().over("sids")
    rows = rows.filter((pl.col("status") == "quarantined") | (IS_TAKEN & has_text) | is_last).sort("delivery")
    return rows.select(
        "delivery", "path", "source", "status", "error", "sids", "missing", "unmapped", "n_rejected", "n_unreadable"
    )


def _doubtful(snapshot: Snapshot, numbers: range) -> pl.DataFrame:
    """Those taken that are early or have doubts, and where units are overruled, the last to state each set of them."""
    rows, keep = snapshot.table("deliveries", numbers).filter(IS_TAKEN), is_early(snapshot) | HAS_DOUBTS
    if overruled_units(snapshot):
        keep |= pl.struct(*UNITS).is_last_distinct()
    return rows.filter(keep).select("delivery", "path", "received_ts", "t1", "missing", "settings", "meta", "commit")


def _with_serials(snapshot: Snapshot, numbers: range) -> pl.DataFrame:
    taken = snapshot.table("deliveries", numbers).filter(
        IS_TAKEN, pl.col("meta").str.contains('"serial"', literal=True), pl.col("t0").is_not_null()
    )
    taken = taken.with_columns(serial=pl.col("meta").str.json_path_match("$.serial")).filter(
        pl.col("serial") != "", pl.col("sids").str.json_decode(pl.List(pl.String)).list.len() == 1
    )
    return taken.select(*_LOGGER, "serial", "delivery", "path", "t0", "t1", last_t0="t0")


def _joined(runs: pl.DataFrame) -> pl.DataFrame:
    firsts = {name: pl.col(name).first() for name in ("delivery", "path", "t0")}
    runs = runs.sort(*_LOGGER, "t0", "delivery")
    return by_runs(runs, [*_LOGGER, "serial"], **firsts, t1=pl.max("t1"), last_t0=pl.max("last_t0"))


TELLING = Summary("telling", ("deliveries",), _telling)
DOUBTFUL = Summary(
    "doubtful", ("deliveries",), _doubtful, lambda at: (at.settings.max_future, bool(overruled_units(at)))
)
SERIALS = Summary("serials", ("deliveries",), lambda snapshot, numbers: _joined(_with_serials(snapshot, numbers)))
