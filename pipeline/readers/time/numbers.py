"""Times that are bare numbers. 2001010400 is an hour of 2001 or a second of 2033; 43200 is a day of 2018 or noon.

A piece is read in the one way that its header, its steps and its years allow, and so are the later parts of its file.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from ...formats.times.texts import DAY, NANOS
from ...model.time import micros, system_clock
from ..file import File

# The years in which each way to read a number needs no other support.
_YEARS = {"calendar": (1900, 2070), "epoch": (1980, 2070), "serial": (1954, 2050)}
_SAID = {"calendar": r"(?i)(?:y{4}|j{4}|a{4})mm|mess_datum", "epoch": r"(?i)epoch|unix|posix|since.*1970"}
_NAMES_A_DATE = r"(?i)dat[eua]|day|tag\b|dag\b|jour|fecha|d[ií]a\b|excel|serial|日期"
_NAMES_JULIAN_DAYS = r"(?i)(?<![a-z])mjd|modified.julian"
_HOUR, _YEAR = DAY // 24, timedelta(days=365)
# At each end of a piece.
_ROWS_JUDGED = 100
_SHORT_YEAR = r"^\d\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d(?:[0-5]\d)?$"
_REMEDY = (
    'Say what it counts for this source in sensorlake.yaml, with a `time_format` such as "%Y%m%d%H", "%y%m%d%H%M", '
    '"seconds since 1970-01-01" or a spreadsheet\'s "days since 1899-12-30", then run again.'
)


@dataclass(frozen=True)
class _Way:
    """What the numbers of a piece are if they are read in one way. `step` is the commonest, and has this `share`."""

    n_times: int
    middle: int
    span: int
    step: int | None
    share: float | None
    is_expected: bool

    @property
    def evenness(self) -> float:
        """0 unless most of several steps are the same."""
        return self.share if self.share and self.share > 0.5 and self.n_times > 2 else 0

    @property
    def has_cadence(self) -> bool:
        """Whether the step is one that a logger would be set to: it fits the hour, or whole hours fit the day."""
        return self.step is not None and (_HOUR % self.step == 0 or (self.step % _HOUR == 0 and DAY % self.step == 0))

    def lies_in(self, first: int, last: int) -> bool:
        start, stop = (micros(datetime(year, 1, 1, tzinfo=UTC)) * 1000 for year in (first, last))
        return self.is_expected or start <= self.middle < stop


def read_numbers_as_times(rows: pl.DataFrame, said: str, files: Mapping[int, File], *, is_date: bool) -> pl.DataFrame:
    """Puts into `wall` and `zone` the `calendar`, `epoch` or `serial` time of each row whose text is a number.

    `said` is the header and its unit. A column that `is_date` has its time of day in another.
    """
    ways = [way for way in _YEARS if rows[way].count()]
    if not ways:
        return rows
    is_number = pl.any_horizontal(pl.col(ways).is_not_null())
    # Another table of the same file may count in another way.
    fact = f"numbers in {said}"
    known = {piece: file.facts[fact] for piece, file in files.items() if fact in file.facts}
    unknown = rows.filter("is_sound", ~pl.col("_piece").is_in(known.keys()))
    # Among written times, a stray number is no reason to refuse them.
    written = set(unknown.filter(pl.col("wall").is_not_null() | pl.col("swapped").is_not_null())["_piece"].unique())
    for signs in _signs(unknown.filter(is_number), ways, next(iter(files.values()))):
        file = files[signs["_piece"]]
        found = {way: _Way(**signs[way]) for way in (*ways, "short") if signs[way]["n_times"]}
        if way := _chosen(found, signs, said, file, is_date=is_date):
            known[file.number] = way
            file.facts |= {} if file.number in written else {fact: way}
        elif not (file.is_tail or file.number in written):
            file.refuse(f'line {signs["_line"]}: the number "{signs["text"]}" is no time that is certain. {_REMEDY}')
    is_read = {way: pl.col("_piece").is_in([piece for piece in known if known[piece] == way]) for way in ways}
    return rows.with_columns(
        wall=pl.coalesce("wall", *(pl.when(is_read[way]).then(way) for way in ways)),
        zone=pl.when(is_number, is_read.get("epoch", False)).then(pl.lit("UTC")).otherwise("zone"),
    )


def _signs(rows: pl.DataFrame, ways: list[str], file: File) -> list[dict[str, Any]]:
    """For each piece its first number, and the fields of a `_Way` for each way, and for a year in two digits."""
    text, piece = pl.col("text"), pl.col("_piece")
    rows = rows.filter(text.ne_missing(text.shift()) | piece.ne_missing(piece.shift()))
    at = pl.int_range(pl.len())
    rows = rows.filter(((at < _ROWS_JUDGED) | (at >= pl.len() - _ROWS_JUDGED)).over(piece))
    short = pl.when(text.str.contains(_SHORT_YEAR)).then(text.str.pad_end(12, "0"))
    rows = rows.with_columns(short=short.str.to_datetime("%y%m%d%H%M%S", time_unit="ns", strict=False).cast(pl.Int64))
    # Without a dataset to go by, readings are expected to be of the last years.
    now, (first, last) = system_clock(), file.period
    start, stop = micros(first or now - 5 * _YEAR), micros(last or now + _YEAR)

    def described(way: str) -> pl.Expr:
        times = pl.col(way).drop_nulls().unique().sort()
        # A spreadsheet's days are rounded.
        steps = (times.diff().drop_nulls() + NANOS // 2) // NANOS * NANOS
        step = steps.mode().min()
        return pl.struct(
            n_times=times.len(),
            middle=times.median().cast(pl.Int64),
            span=times.max() - times.min(),
            step=step.clip(1),
            share=(steps == step).mean(),
            is_expected=(times // 1000).is_between(start - DAY // 1000, stop + DAY // 1000).any(),
        ).alias(way)

    return (
        rows.group_by("_piece")
        .agg(
            pl.col("_line", "text").first(),
            *map(described, (*ways, "short")),
            is_precise=text.str.contains(r"[.,]\d{3}0*[1-9]").any() if "serial" in ways else False,
            is_on_minutes=(pl.col("serial") % (60 * NANOS) == 0).mean() > 0.75,
        )
        .to_dicts()
    )


def _chosen(found: dict[str, _Way], signs: Mapping[str, Any], said: str, file: File, *, is_date: bool) -> str | None:
    short, most = found.pop("short", None), max(way.n_times for way in found.values())
    if re.search(_SAID["calendar"], said) and "serial" not in found:
        return "calendar"
    # One damaged cell must not decide.
    found = {name: way for name, way in found.items() if way.n_times > 0.75 * most}
    if "epoch" in found and re.search(_SAID["epoch"], said):
        return "epoch"
    if "serial" in found:
        return "serial" if _are_days(found["serial"], signs, said, file, is_date=is_date) else None
    if short and short.n_times == most and _has_short_year(short, found):
        return None
    if found.keys() == {"calendar"}:
        return "calendar"
    if len(found) > 1 and (by_steps := _by_steps(found["calendar"], found["epoch"])):
        return by_steps
    likely = [name for name, way in found.items() if way.lies_in(*_YEARS[name])]
    expected = [name for name in likely if len(likely) == 1 or found[name].is_expected]
    if expected:
        return expected[0] if len(expected) == 1 else None
    if guess := next((name for name in likely if found[name].has_cadence), None):
        _doubt(file, *(("hours", "%Y%m%d%H") if guess == "calendar" else ("Unix time", "seconds since 1970-01-01")))
    return guess


def _doubt(file: File, way: str, time_format: str) -> None:
    file.doubt(
        f"Its times are numbers that are read as {way}, but could count something else. Say what, with a "
        f'`time_format` such as "{time_format}" for this source in sensorlake.yaml, then `reread` it.'
    )


def _by_steps(calendar: _Way, epoch: _Way) -> str | None:
    """Only ten digits are in doubt: with twelve, an epoch would be of the 1970s."""
    if not epoch.lies_in(*_YEARS["epoch"]):
        return "calendar" if calendar.n_times > 2 and calendar.has_cadence else None
    # Seconds don't keep to the days and hours of a calendar for long.
    if calendar.n_times >= 10 and calendar.span > 31 * DAY:
        return "calendar"
    as_hours, as_seconds = (way.evenness * way.has_cadence for way in (calendar, epoch))
    return "calendar" if as_hours > as_seconds else "epoch" if as_seconds > as_hours else None


def _has_short_year(short: _Way, found: Mapping[str, _Way]) -> bool:
    """Whether 2603011200 is rather noon on 1 March 2026. That is never taken for granted, but it rules others out."""
    if short.evenness > max(way.evenness for way in found.values()):
        return True
    return found.keys() == {"epoch"} and not found["epoch"].lies_in(2001, 2040)


def _are_days(days: _Way, signs: Mapping[str, Any], said: str, file: File, *, is_date: bool) -> bool:
    """Whether five digits are a spreadsheet's days, rather than the seconds of a day."""
    if not days.lies_in(*_YEARS["serial"]) or re.search(_NAMES_JULIAN_DAYS, said):
        return False
    if is_date:
        return True
    if re.search(_NAMES_A_DATE, said):
        # Nobody reads a sensor every 60 days, and a date with a time of day comes more often than every ten.
        least = 10 if re.search("(?i)time|zeit", said) else 60
        return not (days.evenness and days.step and days.step % (least * DAY) == 0)
    # Seconds are seldom given to so many places, and then they fall on no round times.
    is_within_a_day = days.step is None or days.step < DAY
    if signs["is_precise"] and (
        signs["is_on_minutes"] or (is_within_a_day and (days.has_cadence or days.is_expected or not days.step))
    ):
        return True
    is_likely = days.is_expected and (days.step is None or days.has_cadence)
    if is_likely:
        _doubt(file, "a spreadsheet's days", "days since 1899-12-30")
    return is_likely
