"""What the ledger keeps of each refined hour, so that nothing has to read the refined history to know how it stands.

`profiles` has a row for each device in the hour, and `flags` one for each piece of a flagged stretch.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import polars as pl

from ..ledger import Snapshot, marks
from ..ledger.records import RECORDS
from ..ledger.summaries import Summary
from ..model import runs
from ..model.flags import Flag
from ..model.time import ALWAYS, TICK, TIME, overlap
from ..model.truths import as_mask, places
from ..rules.fold import in_order
from ..rules.states import attach, cadence_of
from . import objects
from .catalog import DERIVED
from .devices import states_of
from .names import column_name, former_names, renamed_since

_Ints = npt.NDArray[np.int64]
_FLAGGED = (Flag.SUSPECT.value, Flag.FAIL.value)


@dataclass(frozen=True)
class _Hours:
    """Refined rows in their order, with their times in microseconds and where each hour of each device starts."""

    rows: pl.DataFrame
    times: _Ints
    starts: _Ints

    @property
    def stops(self) -> _Ints:
        return np.append(self.starts[1:], len(self.times))

    def have(self, truths: npt.NDArray[np.bool_]) -> npt.NDArray[np.bool_]:
        return np.logical_or.reduceat(truths, self.starts)


def records_of(snapshot: Snapshot, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """By record table, what is kept of these sorted refined rows, which have `_hour`."""
    found: dict[str, list[pl.DataFrame]] = {"profiles": [], "flags": []}
    if rows.height:
        hours = _Hours(rows, rows["ts"].dt.epoch("us").to_numpy(), runs.starts(rows, "sid", "_hour"))
        found["profiles"].append(_profiles(snapshot, hours))
        found["flags"] += [each for name in snapshot.settings.channels for each in _pieces(snapshot, hours, name)]
    return {
        name: pl.concat([pl.DataFrame(schema=RECORDS[name].columns), *map(RECORDS[name].conform, parts)])
        for name, parts in found.items()
    }


def of_stored(snapshot: Snapshot, hours: pl.Series) -> Iterator[dict[str, pl.DataFrame]]:
    """The same from the stored rows of these hours, a day at a time."""
    for _, day in hours.to_frame().group_by(pl.col("hour") // 24):
        rows = objects.read(snapshot, "refined", day["hour"].to_list())
        yield records_of(snapshot, in_order(rows, DERIVED["refined"].key))


def kept_hours(snapshot: Snapshot) -> range:
    """The hours that `refined` may have."""
    return overlap(snapshot.closed, range(snapshot.mark(marks.EXPIRED).get("lake_refined", ALWAYS.start), ALWAYS.stop))


def refined_hours(snapshot: Snapshot) -> pl.Series:
    derivations = snapshot.table("derivations", kept_hours(snapshot))
    return derivations.filter(pl.col("table") == "refined", pl.col("n_records") > 0)["hour"]


def standing(snapshot: Snapshot, hours: range, sids: Collection[str] | None = None) -> pl.DataFrame:
    """The profiles of these hours, under today's names of the channels."""
    return _recorded(snapshot, "profiles", overlap(hours, kept_hours(snapshot)), sids)


def spells(snapshot: Snapshot, hours: range = ALWAYS) -> pl.DataFrame:
    """The profiles in brief, sorted: a row for some `n_hours` in a row of a device that are `blank` alike."""
    return SPELLS(snapshot, overlap(hours, kept_hours(snapshot))).sort("sid", "hour")


def pieces(snapshot: Snapshot, channels: list[str]) -> pl.DataFrame:
    """These channels' `flags`. One with its hour's last value has the `next_hour` with one, and its first reading."""
    if snapshot.mark(marks.PROFILED) and len(channels):
        flags, later = PIECES(snapshot, kept_hours(snapshot)), spells(snapshot)
    else:
        # No run of a release that keeps them had been made by this commit.
        stored = list(of_stored(snapshot, refined_hours(snapshot))) if channels else []
        flags, later = (
            pl.concat([pl.DataFrame(schema=RECORDS[table].columns), *(each[table] for each in stored)])
            for table in ("flags", "profiles")
        )
    return _with_next(flags.filter(pl.col("channel").is_in(channels)), later)


def is_blank(column: str) -> pl.Expr:
    """Whether a profile has no value of this channel, or values but no verdict in this check's column."""
    return pl.col("blank").str.contains(json.dumps(column), literal=True).fill_null(False)


def _recorded(snapshot: Snapshot, table: str, hours: range, sids: Collection[str] | None = None) -> pl.DataFrame:
    rows = snapshot.table(table, hours, sids=sids).filter(pl.col("n") > 0)
    return _renamed(snapshot, rows) if renamed_since(snapshot, 0) and rows.height else rows


def _spells(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    rows, edges = _recorded(snapshot, "profiles", hours), {"first": pl.min("first"), "last": pl.max("last")}
    return runs.by_runs(
        rows.sort("sid", "hour"), ["sid", "blank"], hour=pl.min("hour"), **edges, n=pl.sum("n"), n_hours=pl.len()
    )


def _linked(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """A piece that nothing follows in these hours is followed by the start of a later spell, if by anything."""
    flags = _recorded(snapshot, "flags", hours).select(list(RECORDS["flags"].columns))
    closing = set(flags.filter(pl.col("next").is_null())["sid"])
    return _with_next(flags, _recorded(snapshot, "profiles", hours if closing else range(0), closing))


def _with_next(pieces: pl.DataFrame, profiles: pl.DataFrame) -> pl.DataFrame:
    closing = pieces.filter(pl.col("next").is_null()).drop("next", "next_hour", strict=False).sort("hour")
    found = [pl.DataFrame(schema={**RECORDS["flags"].columns, "next_hour": pl.Int64()}), pieces.drop_nulls("next")]
    later = profiles.sort("hour")
    for (channel,), own in closing.partition_by("channel", as_dict=True).items():
        valued = later.filter(~is_blank(channel)).select("sid", next_hour="hour", next="first")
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


def _first_flagged(snapshot: Snapshot, hours: range) -> pl.DataFrame:
    """The commit in which a piece first began with each reading, even one that has been withdrawn since."""
    written = snapshot.log("flags", hours).filter(pl.col("n") > 0)
    return written.group_by("sid", "channel", "first", maintain_order=True).agg(pl.min("commit"))


def _renamed(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    def today(text: str, commit: int) -> str:
        names = renamed_since(snapshot, commit)
        if column == "channel":
            return names.get(text, text)
        return json.dumps([column_name(each, names) for each in json.loads(text)])

    column = "channel" if "channel" in rows.columns else "blank"
    pairs = rows.select(column, "commit").drop_nulls().unique()
    pairs = pairs.with_columns(_today=pl.Series([today(*pair) for pair in pairs.iter_rows()], dtype=pl.String))
    return rows.join(pairs, [column, "commit"], "left").drop(column).rename({"_today": column})


def _profiles(snapshot: Snapshot, hours: _Hours) -> pl.DataFrame:
    rows, starts, stops = hours.rows, hours.starts, hours.stops
    steps = np.diff(hours.times, prepend=0)
    steps[starts] = np.iinfo(np.int64).max
    blank = {}
    for name, channel in snapshot.settings.channels.items():
        has_nulls = rows[name].has_nulls()
        valued = hours.have(as_mask(rows[name].is_not_null())) if has_nulls else np.ones(len(starts), np.bool_)
        blank[name] = ~valued
        for column in (f"{name}_qc_{check}" for check in channel.checks):
            codes = rows[column].to_numpy()
            blank[column] = valued & ~hours.have((codes != Flag.NOT_EVALUATED.value) & (codes != Flag.MISSING.value))
    named = [pl.when(pl.Series(each)).then(pl.lit(json.dumps(name))) for name, each in blank.items() if each.any()]
    listed = pl.concat_str(named, separator=", ", ignore_nulls=True) if named else pl.lit("")
    return rows.select("sid", hour="_hour")[starts].with_columns(
        n=stops - starts,
        first=hours.times[starts],
        last=hours.times[stops - 1],
        least_step=pl.when(pl.Series(stops - starts > 1)).then(pl.Series(np.minimum.reduceat(steps, starts))),
        blank=pl.when(listed != "").then("[" + listed + "]"),
    )


def _pieces(snapshot: Snapshot, hours: _Hours, name: str) -> Iterator[pl.DataFrame]:
    """By the channel's own checks. What a computed channel inherits is reviewed at its source."""
    settings, states, rows = snapshot.settings, states_of(snapshot), hours.rows
    codes = {check: rows[f"{name}_qc_{check}"].to_numpy() for check in sorted(settings.channels[name].checks)}
    raised = {check: (each == _FLAGGED[0]) | (each == _FLAGGED[1]) for check, each in codes.items()}
    raised = {check: each for check, each in raised.items() if each.any()}
    if not raised:
        return
    at = np.flatnonzero(np.logical_or.reduce([*raised.values()]))
    around = np.concatenate([[-1], places(rows[name].is_not_null()), [rows.height]])
    nth, group = np.searchsorted(around, at), np.searchsorted(hours.starts, at, "right") - 1
    flagged = attach(rows.select("sid", "_hour", "ts_device")[at], states, settings.device_position("ts_device"))
    flagged = flagged.with_columns(cadence=cadence_of(states, settings.cadence)).with_columns(
        max_gap=settings.max_gap // TICK if settings.max_gap else 3 * pl.col("cadence")
    )

    times, opens = hours.times[at], around[nth - 1] < hours.starts[group]
    steps = np.diff(times, prepend=times[0])
    is_first = opens | (np.diff(nth, prepend=-1) > 1) | (steps > flagged["max_gap"].to_numpy())
    first = np.flatnonzero(is_first)
    last = np.append(first[1:], len(at)) - 1
    step = np.maximum.reduceat(np.where(is_first, 0, steps), first)
    is_even = (step > 0) & (step * (last - first) == times[last] - times[first])
    after, failed = around[nth[last] + 1], np.logical_or.reduce([codes[each][at] == Flag.FAIL.value for each in raised])
    checks = (
        pl.when(pl.Series(np.logical_or.reduceat(each[at], first))).then(pl.lit(check))
        for check, each in raised.items()
    )
    yield flagged[last].with_columns(
        hour="_hour",
        channel=pl.lit(name),
        piece=np.arange(len(first)) - np.searchsorted(group[first], group[first]),
        n=last - first + 1,
        n_failed=np.add.reduceat(failed.astype(np.int64), first),
        first=times[first],
        last=times[last],
        step=np.where(is_even, step, 1),
        opens=opens[first],
        next=pl.when(pl.Series(after < hours.stops[group[last]])).then(
            pl.Series(hours.times[np.minimum(after, rows.height - 1)]).cast(TIME)
        ),
        checks=pl.concat_str(checks, separator="+", ignore_nulls=True),
    )


SPELLS = Summary("spells", ("profiles",), _spells, former_names)
PIECES = Summary("pieces", ("flags", "profiles"), _linked, former_names)
FIRST_FLAGGED = Summary("first_flagged", ("flags",), _first_flagged)
