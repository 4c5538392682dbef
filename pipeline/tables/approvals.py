"""What a snapshot knows of approvals: which pieces of each series stand approved, and their rows as they were then.

Approving and reopening are entries that are laid over each other. A *piece* is what shows of an approval: a span with
`sid`, `channel`, `approval`, and the commit that it pins, `pin`, which is the one that recorded it.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from ..ledger import Snapshot
from ..ledger.snapshot import parse_settings
from ..model.time import HOUR_US, overlap
from ..rules import coverage
from ..rules.coverage import HOURS, SERIES
from ..rules.periods import each_hour, periods
from . import objects, staleness
from .catalog import DERIVED
from .names import column_name, named_records, renamed_since, with_names

# The tables whose numbers an approval vouches for, the finest first.
TABLES = ("refined", "hourly", "daily")
SIDS = pl.List(pl.String)
_TIMES = pl.col("start", "end").cast(pl.Int64)
_DAY = 25


def entries(snapshot: Snapshot) -> pl.DataFrame:
    """The approvals and reopenings that are not void, in their order, with their times in microseconds."""
    rows = named_records(snapshot, "approvals")
    rows = rows.filter(pl.col("action") != "void", ~pl.col("approval").is_in(rows["voids"].drop_nulls().implode()))
    return rows.with_columns(_TIMES).rename({"commit": "pin"}).sort("approval", maintain_order=True)


def pieces(snapshot: Snapshot) -> pl.DataFrame:
    def compute() -> pl.DataFrame:
        rows = entries(snapshot)
        return coverage.uppermost(rows).filter(action="approve") if rows.height else rows

    return snapshot.remember("pieces", compute)


def spans(snapshot: Snapshot, table: str, some: pl.DataFrame | None = None) -> pl.DataFrame:
    """Where a table's stored rows are approved, by all pieces or `some`. An aggregate's period lies within one."""
    some = pieces(snapshot) if some is None else some
    if table == "refined" or some.is_empty():
        return some
    return coverage.whole(some, edges(snapshot, table, some), snapshot.settings)


def edges(snapshot: Snapshot, table: str, around: pl.DataFrame) -> pl.Series:
    """Where a table's periods begin and end, in and beside these spans."""
    ends = (HOURS["hour"].min(), HOURS["hour_end"].max())
    first, stop = around.select(each.clip(snapshot.closed.start, snapshot.closed.stop) for each in ends).row(0)
    return coverage.edges_of(periods(snapshot.settings, DERIVED[table].grain, range(first - _DAY, stop + _DAY)))


def narrowed(some: pl.DataFrame, hours: range, sids: Sequence[str] | None = None) -> pl.DataFrame:
    """The spans of these devices, or all, that reach into these hours."""
    some = some.filter(HOURS["hour"] < hours.stop, HOURS["hour_end"] > hours.start)
    return some if sids is None else some.filter(pl.col("sid").is_in(sids))


def bear_on(snapshot: Snapshot, deliveries: pl.DataFrame) -> pl.Series:
    """Whether each delivery has a device with an approval in its windows."""
    own = deliveries.select("delivery", start="hour", end="hour_end", sid=pl.col("sids").str.json_decode(SIDS))
    approved = pieces(snapshot).select("sid", start=HOURS["hour"], end=HOURS["hour_end"])
    met = coverage.shared(own.explode("sid").drop_nulls(), approved, ["sid"])
    return deliveries["delivery"].is_in(met["delivery"].implode())


def alike(some: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The spans in groups that have one pin and one time, the latest pin last."""
    return iter(some.sort("pin", "start").partition_by("pin", "start", "end"))


def as_approved(snapshot: Snapshot, table: str, group: pl.DataFrame, hours: objects.Hours) -> pl.DataFrame:
    """The rows in these hours of spans that are `alike`, under the snapshot's names. `refined` has all channels."""
    pin, start, end = group.select("pin", "start", "end").row(0)
    then, own = snapshot.as_of(pin), range(start // HOUR_US, -(-end // HOUR_US))
    hours = overlap(hours, own) if isinstance(hours, range) else [hour for hour in hours if hour in own]
    rows = objects.read(then, table, hours, group["sid"].unique().to_list())
    rows = with_names(rows, renamed_since(snapshot, pin))
    if table == "refined":
        return rows.filter(then.settings.position().is_between(start, end, closed="left"))
    rows = rows.filter(pl.col("window").cast(pl.Int64).is_between(start, end, closed="left"))
    return rows.join(group, SERIES, "semi", maintain_order="left")


def outdated(snapshot: Snapshot) -> pl.DataFrame:
    """The parts of pieces whose numbers are no longer those that were approved. The ledger alone tells."""

    def compute() -> pl.DataFrame:
        standing, log = pieces(snapshot), named_records(snapshot, "departures")
        if standing.is_empty():
            return standing
        found = [standing.join(_redefined(snapshot, standing), ["pin", "channel"], "semi")]
        for (table,), rows in log.with_columns(_TIMES).partition_by("table", as_dict=True).items():
            moved = coverage.uppermost(rows.select(*SERIES, "start", "end", "moved", "commit")).filter("moved")
            met = coverage.shared(spans(snapshot, table), moved).filter(pl.col("commit") > pl.col("pin"))
            found.append(met.select(standing.columns))
        return pl.concat(found)

    return snapshot.remember("outdated", compute)


def _redefined(snapshot: Snapshot, standing: pl.DataFrame) -> pl.DataFrame:
    """`pin` and `channel`, where the channel has gone or has another unit: then even the same numbers won't do."""
    today, log, found = snapshot.settings.channels, snapshot.log("settings"), []
    for pin, names in standing.group_by("pin").agg(pl.col("channel").unique()).iter_rows():
        then = parse_settings(log.filter(pl.col("commit") <= pin)["settings"][-1]).channels
        units = {column_name(name, renamed_since(snapshot, pin)): each.unit for name, each in then.items()}
        found += [(pin, name) for name in names if name not in today or today[name].unit != units.get(name)]
    return pl.DataFrame(found, {"pin": pl.Int64, "channel": pl.String}, orient="row")


def margin(snapshot: Snapshot) -> range:
    """The refined hours that the aggregates of hour 0 read."""
    return staleness.input_hours(snapshot, DERIVED["hourly"], range(1))[0]


def needed(snapshot: Snapshot, stored: pl.DataFrame, some: pl.DataFrame | None = None) -> pl.Series:
    """The keys of the objects that all pieces, or `some`, are read from, among these `lifetimes`."""
    some, wanted = pieces(snapshot) if some is None else some, []
    if some.is_empty():
        return stored["key"].clear()
    for (pin,), own in some.partition_by("pin", as_dict=True).items():
        then = snapshot.as_of(pin)
        around = margin(then)
        wider = {"hour": HOURS["hour"] + around.start, "hour_end": HOURS["hour_end"] + around.stop - 1}
        wanted += [
            spans(then, table, own).select("sid", "pin", table=pl.lit(table), **wider if table == "refined" else HOURS)
            for table in TABLES
        ]
    each = pl.concat(wanted).group_by("table", "pin", first="hour", stop="hour_end").agg(sids=pl.col("sid").unique())
    days = each_hour(each.with_columns(hour=pl.col("first") // 24, hour_end=-(-pl.col("stop") // 24)), "day")
    pairs = stored.with_columns(day=pl.col("hour") // 24).join(days.drop("hour", "hour_end"), ["table", "day"])
    return pairs.filter(
        pl.col("pin").is_between("added", "retired", closed="left"),
        pl.col("hour") < pl.col("stop"),
        pl.col("hour_end") > pl.col("first"),
        pl.col("sid").is_null() | pl.col("sids").list.contains(pl.col("sid")),
    )["key"].unique()
