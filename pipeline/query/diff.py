"""The published numbers that changed between two commits, and why."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import polars as pl

from ..ledger import Snapshot, marks
from ..model.errors import UsageError
from ..model.flags import channel_of
from ..model.time import TIME, hour_start, overlap
from ..rules.periods import each_hour, periods, published
from ..rules.roster import clip
from ..rules.staleness import joined_causes
from ..tables import objects, staleness
from ..tables.catalog import DERIVED, columns_of, hour_of_row
from ..tables.derived import Derived
from ..tables.raw import folded
from ..tables.roles import Role, Roles
from .scope import Scope
from .stretches import cut_at, joined, quarter, spooled

_TEXT, _NUMBER = pl.String(), pl.Float64()
_DIFF = pl.Schema(
    zip(
        ("sid", "window", "channel", "statistic", "before", "after", "cause", "commit"),
        (_TEXT, TIME, _TEXT, _TEXT, _NUMBER, _NUMBER, _TEXT, pl.Int64()),
        strict=True,
    )
)
_SIDES = Roles(values="before after", rest=Role.FACT)


def diff(since: Snapshot, until: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
    """A row per number that differs, in the windows published at both ends. `commit` is the last that moved it."""
    return _along(_steps(since, until, table, scope), until, table, scope)


def diff_in_batches(
    since: Snapshot, until: Snapshot, table: str, scope: Scope, max_rows: int
) -> Iterator[pl.DataFrame]:
    """What `diff` gives, in at least one batch of up to so many rows. One period is compared at once, however large."""
    steps = _steps(since, until, table, scope).sort("hour")
    width = max(sum(kind.is_numeric() for kind in columns_of(table, end.settings).values()) for end in (since, until))
    cuts = pl.Series(cut_at(_sizes(steps, until, table, scope), quarter(max_rows) // width), dtype=pl.Int64)
    parts = (steps[start:stop] for start, stop in pairwise([0, *steps["hour"].search_sorted(cuts, "left"), None]))
    moves, is_one = joined((_along(part, until, table, scope) for part in parts), max_rows)
    return moves if is_one else spooled("diff", moves)


def _steps(since: Snapshot, until: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
    """`hour`, `commit`, `sid` and `cause` of the periods to compare."""
    known = ["raw", *DERIVED]
    if table not in known:
        raise UsageError(f"`{table}` is no table that can be compared. Choose from: {', '.join(known)}.")
    if since.number > until.number:
        raise UsageError("--since lies after --until. Swap them.")
    scope.channels_of(until)
    return _raw_steps(since, until, scope) if table == "raw" else _derived_steps(since, until, DERIVED[table], scope)


def _sizes(steps: pl.DataFrame, until: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
    """`hour` and `n_records` of each comparison, which may find all the rows moved that the period ever had."""
    hours, most = steps["hour"].unique(), pl.col("n_records").max()
    if table == "raw":
        sizes = until.log("readings", hours, sids=scope.sids or None).group_by("hour", "sid").agg(most)
    else:
        share = _share(until, hours, scope) if scope.sids and "sid" in DERIVED[table].key else 1.0
        sizes = until.log("derivations", hours).filter(table=table).group_by("hour").agg(most * share)
    return steps.select("hour", "commit").unique().join(sizes, "hour")


def _share(snapshot: Snapshot, hours: pl.Series, scope: Scope) -> float:
    """About how much of a table is of the devices in scope. Rows go by the number of devices, or by their readings."""
    each = snapshot.log("readings", hours).filter(pl.col("n_records") > 0)
    is_own, n = pl.col("sid").is_in(scope.sids), pl.col("n_records")
    return each.select(pl.max_horizontal(is_own.mean(), (n * is_own).sum() / n.sum()).fill_nan(None)).item() or 1.0


def _along(steps: pl.DataFrame, until: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
    if table != "raw" and "sid" not in DERIVED[table].key:
        scope = replace(scope, sids=())
    each = steps.sort("commit").group_by("commit", maintain_order=True)
    moves = [compared(until.as_of(at - 1), until.as_of(at), table, causes, scope) for (at,), causes in each]
    return netted(moves, table, scope)


def compared(before: Snapshot, after: Snapshot, table: str, causes: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    """The numbers that differ in the periods of these `causes`: rows of `hour`, `sid` and `cause`."""
    hours = causes["hour"].unique().to_list()
    moved = _moved(_numbers(before, table, hours, scope), _numbers(after, table, hours, scope))
    return _attributed(moved, causes).with_columns(commit=pl.lit(after.number, pl.Int64))


def netted(moves: list[pl.DataFrame], table: str, scope: Scope) -> pl.DataFrame:
    """What a row of comparisons comes to, masked and sorted."""
    if not moves:
        return pl.DataFrame(schema=_DIFF)
    rows = pl.concat(moves, how="diagonal_relaxed")
    key = [name for name in rows.columns if name not in {"before", "after", "cause", "commit", "_hour"}]
    net = rows.group_by(key).agg(pl.col("before").first(), pl.col("after", "commit").last(), cause=joined_causes())
    net = net.filter(pl.col("before").ne_missing(pl.col("after")))
    more = [name for name in key if name not in _DIFF]
    rows = pl.concat([pl.DataFrame(schema=_DIFF), net], how="diagonal_relaxed")
    rows = _masked(rows, table, scope) if scope.mask else rows
    return scope.narrow(rows, "ts" if "ts" in more else "window").sort("sid", "window", "channel", *more, "statistic")


def _masked(rows: pl.DataFrame, table: str, scope: Scope) -> pl.DataFrame:
    """Counts and verdicts stay. `raw` and `refined` have only one statistic that is neither."""
    is_wide, names = table in ("raw", "refined"), rows["statistic"].unique()
    values = ["value"] if is_wide else [name for name in names if DERIVED[table].roles.of(name) is Role.VALUE]
    is_value = pl.col("statistic").is_in(values)
    return pl.concat([scope.mask(rows.filter(is_value), _SIDES), rows.filter(~is_value)])


def _raw_steps(since: Snapshot, until: Snapshot, scope: Scope) -> pl.DataFrame:
    return until.log("readings", overlap(scope.hours, since.closed), after=since.number).select(
        "hour", "commit", "sid", "cause"
    )


def _derived_steps(since: Snapshot, until: Snapshot, table: Derived, scope: Scope) -> pl.DataFrame:
    hours = overlap(scope.hours, since.closed)
    was_published = published(since.settings, table.grain, hours, since.closed).select("hour")
    if table.name in (stale := staleness.all_stale(since)):
        was_published = was_published.join(stale[table.name].filter("is_new", pl.col("cause") == "new"), "hour", "anti")
    return _causes(until, table, since.number, range(hours.start - 25, hours.stop)).join(was_published, "hour", "semi")


def _causes(snapshot: Snapshot, table: Derived, since: int, hours: range) -> pl.DataFrame:
    """`hour`, `commit`, `sid` and `cause`: what had touched each period when a commit after `since` changed it."""
    mine = pl.col("table") == table.name
    changed = snapshot.log("derivations", hours, after=since).filter(mine, "changed")["hour"].unique()
    records = snapshot.log("derivations", changed).filter(mine)
    records = records.with_columns(earlier=pl.col("inputs").shift().over("hour")).filter(
        "changed", pl.col("commit") > since
    )
    if records.is_empty():
        return records.select("hour", "commit", pl.lit(None, pl.String).alias("sid"), "cause")
    first, last = records.select(pl.col("hour").min(), last=pl.col("hour").max()).row(0)
    each = periods(snapshot.settings, table.grain, range(first, last + 2)).select("hour", "hour_end")
    records = records.join(each, "hour", "left").with_columns(pl.col("hour_end").fill_null(pl.col("hour") + 1))
    # What came before the table was last up to date is no cause, even if a new reach or clock offset now spans it.
    records = records.sort("commit").join_asof(_settled(snapshot, table), on="commit", allow_exact_matches=False)
    records = records.with_columns(earlier=pl.max_horizontal("earlier", "settled", 0))
    floor, span = records.select(pl.col("earlier").min()).item(), range(first, last + 26)
    above = None
    if table.source != "raw":
        above = _causes(snapshot, DERIVED[table.source], floor, staleness.input_hours(snapshot, table, span)[0])
    touched = clip(staleness.touches(snapshot, table, floor, above), span).filter(pl.col("cause") != "new").unique()
    hits = each_hour(records, "at").join(each_hour(touched, "at").select("at", "sid", why="cause", when="commit"), "at")
    found = hits.filter(pl.col("when").is_between("earlier", "inputs", closed="right")).select(
        "hour", "commit", "sid", cause="why"
    )
    # `neighbour` gives way to any other cause, and so stands for what reached a number from outside its own device.
    rest = records.select("hour", "commit", pl.lit(None, pl.String).alias("sid"), cause=pl.lit("neighbour"))
    return pl.concat([found, rest]).unique()


def _settled(snapshot: Snapshot, table: Derived) -> pl.DataFrame:
    """Each `commit` that left nothing of the table stale, and the commit that it had `settled` up to."""
    rows = snapshot.log("marks").filter(name=marks.settled(table.name).name).sort("commit")
    return rows.select("commit", settled=pl.col("value").str.json_decode(pl.List(pl.Int64)).list.first())


def _numbers(snapshot: Snapshot, table: str, hours: list[int], scope: Scope) -> pl.DataFrame:
    """The table with one number to a row, as `_value`."""
    sids = scope.sids or None
    if table not in ("raw", "refined"):
        rows, key = objects.read(snapshot, table, hours, sids), [*DERIVED[table].key, "_hour"]
        rows = rows.select(*key, pl.selectors.numeric().exclude(key))
        if "window" not in key:
            rows, key = rows.with_columns(window=hour_start(pl.col("_hour"))), [*key, "window"]
        numbers = [name for name in rows.columns if name not in key and DERIVED[table].roles.of(name) is not Role.FACT]
        return rows.with_columns(pl.col(numbers).cast(pl.Float64)).unpivot(
            numbers, index=key, variable_name="statistic", value_name="_value"
        )
    rows = folded(snapshot, hours, sids) if table == "raw" else objects.read(snapshot, table, hours, sids)
    key = ["sid", "ts"] + (["ts_device"] if table == "refined" else [])
    rows = rows.with_columns(_hour=hour_of_row(table, snapshot.settings)).with_columns(
        window=hour_start(pl.col("_hour"))
    )
    return pl.concat(
        rows.select(
            *key,
            "window",
            "_hour",
            channel=pl.lit(channel),
            statistic=pl.lit(statistic),
            _value=pl.col(column).cast(pl.Float64),
        )
        for channel, statistic, column in _statistics(rows, snapshot)
    )


def _statistics(rows: pl.DataFrame, snapshot: Snapshot) -> Iterator[tuple[str, str, str]]:
    for column, dtype in rows.schema.items():
        channel, verdict = channel_of(column)
        if channel in snapshot.settings.channels and dtype.is_numeric():
            yield channel, verdict or "value", column


def _moved(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    key = [name for name in after.columns if name != "_value"]
    both = before.rename({"_value": "before"}).join(
        after.rename({"_value": "after"}), on=key, how="full", coalesce=True, nulls_equal=True
    )
    return both.filter(pl.col("before").ne_missing(pl.col("after")))


def _attributed(moved: pl.DataFrame, causes: pl.DataFrame) -> pl.DataFrame:
    """Each number with the causes that touched its own device, or all devices."""
    if "sid" not in moved.columns:
        return moved.join(causes.group_by(_hour="hour").agg(cause=joined_causes()), "_hour")
    pairs, causes = moved.select("sid", hour="_hour").unique(), causes.select("hour", "sid", "cause")
    shared = pairs.join(causes.filter(pl.col("sid").is_null()).drop("sid"), "hour")
    touched = pl.concat([pairs.join(causes, ["sid", "hour"]), shared])
    return moved.join(touched.group_by("sid", _hour="hour").agg(cause=joined_causes()), ["sid", "_hour"])
