"""Where computed numbers differ from approved ones. The commit that stores them says so, and `status` reads no row."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import polars as pl

from ..ledger import Change, Snapshot
from ..model.errors import DamagedError, ExpiredError
from ..model.flags import Flag
from ..model.time import HOUR_US, TIME
from ..rules import coverage
from ..rules.coverage import SERIES
from ..rules.fold import stacked
from ..rules.periods import periods
from ..tables import approvals
from ..tables.catalog import DERIVED
from ..tables.names import named_records
from ..tables.roles import Role

# A number's key has its period, its position, and for a reading the device's own time.
_NUMBERS = pl.Schema(
    {"sid": pl.String, "channel": pl.String, "_hour": pl.Int64, "at": pl.Int64, "device": pl.Int64, "digest": pl.UInt64}
)


def numbers(snapshot: Snapshot, table: str, rows: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """A digest of each of the rows' numbers in these spans. A missing value is no number.

    A reading counts with its summary and its review. That it passes where it was not evaluated is no move: it happens
    to the last reading of a series whenever the next one arrives.
    """
    found = [pl.DataFrame(schema=_NUMBERS)]
    if table != "refined":
        at, roles = pl.col("window").cast(pl.Int64), DERIVED[table].roles
        columns = DERIVED[table].columns(snapshot.settings)
        statistics = [name for name in columns if roles.of(name) is not Role.FACT]
        rows = stacked(pl.DataFrame(schema=columns), rows)
        rows = rows.filter(pl.col("n") + pl.col("n_failed") + pl.col("n_suspect") > 0)
        rows = rows.filter(coverage.covered(rows, at, spans))
        found.append(rows.select(*SERIES, "_hour", at=at, device=at, digest=pl.struct(statistics).hash()))
    for (name,), own in spans.partition_by("channel", as_dict=True).items() if table == "refined" else ():
        if name in rows.columns:
            summary = pl.col(f"{name}_qc").replace(Flag.NOT_EVALUATED.value, Flag.PASS.value)
            readings = rows.filter(pl.col(name).is_not_null()).select(
                "sid",
                pl.lit(name).alias("channel"),
                "_hour",
                at=snapshot.settings.position(),
                device=pl.col("ts_device").cast(pl.Int64),
                digest=pl.struct(pl.col(name), summary, pl.col(f"{name}_qc_review")).hash(),
            )
            found.append(readings.filter(coverage.covered(readings, pl.col("at"), own, ["sid"])))
    return pl.concat(found)


def differing(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The keys of the `numbers` that only one side has, or that the two have differently."""
    sides = (one.join(other, one.columns, "anti"), other.join(one, one.columns, "anti"))
    return pl.concat(sides).drop("digest").unique()


def departing(
    snapshot: Snapshot, table: str, now: pl.DataFrame, spans: pl.DataFrame, hours: Collection[int]
) -> pl.DataFrame:
    """Where these `numbers`, which are those of the spans in these periods, differ from the approved ones."""
    then = [now.clear()]
    for group in approvals.alike(spans):
        # What can't be read as it was approved any more has departed, and must not stop a run.
        with suppress(ExpiredError, DamagedError):
            then.append(numbers(snapshot, table, approvals.as_approved(snapshot, table, group, hours), group))
    return differing(pl.concat(then), now)


def as_spans(snapshot: Snapshot, table: str, moved: pl.DataFrame) -> pl.DataFrame:
    """A span for each unbroken run of periods with one of these keys. Among readings, from the first to the last."""
    if moved.is_empty():
        return moved.select(*SERIES, start="at", end="at")
    each = moved.group_by(*SERIES, hour="_hour").agg(first=pl.col("at").min(), last=pl.col("at").max())
    each = each.join(_periods(snapshot, table, each["hour"].to_list()), "hour")
    runs = coverage.merged(each)
    if table != "refined":
        return runs
    starts, ends = each.select(*SERIES, "start", "first"), each.select(*SERIES, "end", "last")
    runs = runs.join(starts, [*SERIES, "start"]).join(ends, [*SERIES, "end"])
    return runs.select(*SERIES, start="first", end=pl.col("last") + 1)


def record(
    snapshot: Snapshot,
    change: Change,
    table: str,
    hours: Collection[int],
    rows: pl.DataFrame,
    sids: Sequence[str] | None = None,
) -> None:
    """Puts on record where the rows of these periods, for these devices or all, depart, and where they no longer do."""
    if table not in approvals.TABLES or not hours or not snapshot.was_written("approvals"):
        return
    around = range(min(hours), max(hours) + 1)
    spans = approvals.spans(snapshot, table, approvals.narrowed(approvals.pieces(snapshot), _wider(around), sids))
    if (spans := approvals.narrowed(spans, around)).is_empty():
        return
    rows = rows.filter(pl.col("_hour").is_in(list(hours)))
    moved = as_spans(snapshot, table, departing(snapshot, table, numbers(snapshot, table, rows, spans), spans, hours))
    known = named_records(snapshot, "departures").filter("moved", table=table).join(spans, SERIES, "semi")
    known = coverage.merged(known.with_columns(pl.col("start", "end").cast(pl.Int64))).with_columns(table=pl.lit(table))
    compared = coverage.merged(_periods(snapshot, table, hours).with_columns(table=pl.lit(table)), ["table"])
    for is_moved, found in ((False, coverage.shared(known, compared, ["table"])), (True, moved)):
        found = found.sort(*SERIES, "start").with_columns(pl.col("start", "end").cast(TIME))
        change.add("departures", found.with_columns(table=pl.lit(table), moved=is_moved))


def _wider(hours: range) -> range:
    return range(hours.start, hours.stop + 25)


def _periods(snapshot: Snapshot, table: str, hours: Collection[int]) -> pl.DataFrame:
    """`hour`, `start` and `end` of the periods that start in these hours. A day of a former zone gets that hour."""
    every = periods(snapshot.settings, DERIVED[table].grain, range(min(hours), max(hours) + 2))
    found = pl.Series("hour", list(hours), pl.Int64).unique().to_frame().join(every, "hour", "left")
    start = pl.col("hour") * HOUR_US
    return found.select("hour", start=pl.coalesce("start", start), end=pl.coalesce("end", start + HOUR_US))
