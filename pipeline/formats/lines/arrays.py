"""The mixed arrays of Campbell's CR10X and its kin: no header, and each line starts with its array's number."""

import re
from collections.abc import Sequence

import polars as pl

from ..campbell.conventions import markers_of
from ..limits import LIST_ITEMS, too_many
from ..table import FAULT, LINE, TEXT, Table
from .rows import FIELDS, Found, bare_rows, cells_of, first_rows

TIME = ("year", "doy", "hhmm")
# Many programs put the station's number between the array's and the time.
_ROW = (
    r"^(?P<array>\d{1,4}),(?:(?P<station>\d{1,5}),)??(?P<year>19[7-9]\d|20\d\d),(?P<doy>[0-3]?\d?\d),"
    r"(?P<hhmm>2400|(?:[01]?\d|2[0-3])?[0-5]\d|\d),"
)
# So many of an array's first rows settle how all of them are read.
_EVIDENCE = 20


def starts_like_arrays(start: str) -> bool:
    return re.match(r'\s*(?:"?\d{1,5}"?[,;\t] ?){1,2}"?(?:19|20)\d\d"?[,;\t]', start) is not None


def are_arrays(start: str, time: Sequence[str]) -> bool:
    """Unless the source's `time` says so, only if no month and day, hour, or value of a day could follow the year."""
    parts = first_rows(start)["bare"].str.extract_groups(_ROW).struct.unnest()
    rows = parts.drop_nulls("year")
    if 2 * rows.height < parts.height or tuple(time[:3]) == TIME:
        return 2 * rows.height >= parts.height
    times = rows.filter(array=rows["array"][0]).select("doy", "hhmm").cast(pl.Int64).rows()
    days, clocks = {day for day, _ in times}, {clock for _, clock in times}
    if len(days) == len(times) > 1:
        return len(clocks) == 1 and not any(0 < clock < 100 for clock in clocks)
    return any(clock >= 100 for clock in clocks)


def decode(lines: pl.DataFrame, time: Sequence[str]) -> Found:
    """A table per array, whose values are named by their place. The source's `time` says if there are seconds."""
    lines = bare_rows(lines).with_columns(parts=pl.col("bare").str.extract_groups(_ROW))
    lines = lines.with_columns(array=pl.col(FIELDS).list.first(), is_timed=pl.col("parts").struct["year"].is_not_null())
    first = lines.filter(pl.int_range(pl.len()).over("array") < _EVIDENCE)
    first = first.filter("is_timed", pl.col("is_timed").mean().over("array") >= 0.5)
    arrays = first.partition_by("array")
    if len(arrays) > LIST_ITEMS:
        raise too_many(LIST_ITEMS, "arrays")
    # Whose a torn line is can't be told, so each table has it.
    is_stray = ~pl.col("array").is_in(first["array"].implode())
    tables = [_table(lines.filter(is_stray | (pl.col("array") == each["array"][0])), each, time) for each in arrays]
    return tables, first[TEXT].to_list()


def _table(rows: pl.DataFrame, first: pl.DataFrame, time: Sequence[str]) -> Table:
    array, widths = first["array"][0], first[FIELDS].list.len()
    lead = 2 if first["parts"][0]["station"] else 1
    names = [f"column_{at + 1}" for at in range(widths.mode().sort()[-1])]
    has_seconds = "second" in time if time else _has_seconds(first, lead + len(TIME))
    timed = (*TIME, "second") if has_seconds else TIME
    names[lead : lead + len(timed)] = timed
    fault = pl.when(rows["array"] != array).then(pl.lit("it is of no array that has a year, a day and a time"))
    cells = cells_of(rows, names).with_columns(pl.coalesce(fault, FAULT).alias(FAULT)).drop(names[0])
    missing = dict.fromkeys(names[lead + len(timed) :], (*markers_of("CR10X"), "99999"))
    table = Table(cells, missing=missing, time=timed, meta={"table": array}, format="CR10X array")
    sound = cells.filter(pl.col(FAULT).is_null()).drop(LINE, TEXT, FAULT).unique()
    if 10 * sound.n_unique(names[1 : lead + len(timed)]) < 9 * sound.height:
        table.doubts.append(
            f"Rows of array {array} share their minute, and of those only the last counts. If the next field holds the "
            "seconds, set `time: [year, doy, hhmm, second]` and `reread` it; else have the logger store them."
        )
    return table


def _has_seconds(first: pl.DataFrame, at: int) -> bool:
    """Whether the field after the minute makes the rows, which are less than a minute apart, evenly spaced."""
    seconds = first[FIELDS].list.get(at, null_on_oob=True).cast(pl.Float64, strict=False)
    clock = first["parts"].struct["hhmm"].cast(pl.Int64)
    steps = ((clock // 100 * 60 + clock % 100) * 60 + seconds).diff().drop_nulls().round(3)
    if len(steps) < 2 or not seconds.is_between(0, 60, "left").all():
        return False
    step = steps.mode()[0]
    return bool(0 < step < 60 and 10 * (steps == step).sum() >= 8 * len(steps) and clock.is_duplicated().any())
