"""InfluxDB line protocol: `measurement,tag=a field=1.5,count=2i 1772323200000000000`."""

import re

import polars as pl

from .cells import numbered, spread
from .limits import LINE_BYTES, check_name
from .table import UNIX_TIME, Table

FORMAT = "line protocol"
_WORD = r"(?:[^\\,= ]|\\.)+"
_VALUE = r'(?:"(?:[^"\\]|\\.)*"|[^, "]+)'
_PAIR = f"{_WORD}={_VALUE}"
_TAG = rf"{_WORD}=(?:[^\\, ]|\\.)+"
_LINE = (
    rf"^(?P<measurement>(?:[^\\, ]|\\.)+)(?P<tags>(?:,{_TAG})*)"
    rf" +(?P<fields>{_PAIR}(?:,{_PAIR})*)(?: +(?P<time>-?\d+))?$"
)
_PLAIN_VALUE = r'=(?:[-+.\d]|"|[tTfF])'
_TRUTH = dict.fromkeys(("t", "T", "true", "True", "TRUE"), "1")
_TRUTH |= dict.fromkeys(("f", "F", "false", "False", "FALSE"), "0")
# An export by `influx_inspect` has statements between its comments.
_NO_DATA = r"^(#|CREATE DATABASE |$)"


def is_line_protocol(start: str) -> bool:
    """By the first lines that are no comments: most must fit, and one must have a time."""
    lines = [line.strip() for line in start.split("\n", 200)[:200] if not re.match(_NO_DATA, line.strip())][:4]
    if not any("=" in line and re.search(_PLAIN_VALUE, line) for line in lines):
        return False
    parts = pl.Series(lines).str.extract_groups(_LINE).struct.unnest()
    return 2 * parts["fields"].count() >= len(lines) and (parts["time"].count() > 0 or parts["fields"].count() > 1)


def decode(text: str, first_line: int) -> Table:
    """A row per line: `time`, `measurement`, a column per tag, and one per field, named `measurement.field`.

    The column `series` has the values of all tags, in the order of their names, for where no one tag names the device.
    """
    lines = pl.DataFrame({"text": text.split("\n")}).with_columns(
        pl.col("text").str.strip_chars(), line=pl.int_range(pl.len()) + first_line
    )
    lines = lines.filter(~pl.col("text").str.contains(_NO_DATA))
    short = pl.when(pl.col("text").str.len_bytes() <= LINE_BYTES).then("text")
    lines = lines.with_columns(parts=short.str.extract_groups(_LINE)).unnest("parts")
    lines = lines.with_columns(_unescaped(pl.col("measurement")))
    good = lines.filter(pl.col("fields").is_not_null()).with_row_index("row")
    # Each field is named after its measurement.
    check_name(max(good["measurement"].unique(), key=len, default=""))
    tags = _pairs(good, "tags", _TAG)
    is_taken = pl.col("name").is_in(["time", "measurement", "series"])
    tags = tags.select(
        "row",
        name=pl.when(is_taken).then("tag." + pl.col("name")).otherwise("name"),
        value=_unescaped(pl.col("value")),
    )
    fields = _pairs(good, "fields", _PAIR).select(
        "row", name=pl.col("measurement") + "." + pl.col("name"), value=_field(pl.col("value"))
    )
    frame = good.select("time", "measurement").hstack(spread(pl.concat([tags, fields]), good.height))
    names = tags["name"].unique().sort().to_list()
    values = [pl.lit(frame[name]) for name in names] or [pl.col("measurement")]
    frame = frame.with_columns(series=pl.concat_str(values, separator="-", ignore_nulls=True))
    faults = lines.filter(pl.col("fields").is_null()).select("line", "text", reason=pl.lit("this is not line protocol"))
    cells = numbered(frame, good["line"], faults.rows(), good["text"])
    return Table(cells, {"time": UNIX_TIME}, time=("time",), format=FORMAT, meta={"tags": names}, text=text.encode())


def warn_of_shared_sids(table: Table) -> None:
    if table.sid in (None, "series") or table.sid not in table.headers:
        return
    points = table.cells.drop_nulls("time").unique(["time", "measurement", "series"])
    if points.select("time", "measurement", table.sid).is_duplicated().any():
        table.warnings.append(
            f"several series have the same `{table.sid}` and overwrite each other. "
            "Set `sid: {column: series}`, or choose one with `where`"
        )


def _pairs(lines: pl.DataFrame, column: str, pattern: str) -> pl.DataFrame:
    pairs = lines.select("row", "measurement", pair=pl.col(column).str.extract_all(pattern)).explode("pair")
    parts = pl.col("pair").str.extract_groups(f"^(?P<name>{_WORD})=(?P<value>.*)$")
    return pairs.drop_nulls("pair").with_columns(pair=parts).unnest("pair").with_columns(_unescaped(pl.col("name")))


def _unescaped(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"\\([,= \\])", "$1")


def _field(value: pl.Expr) -> pl.Expr:
    text = value.str.slice(1, value.str.len_chars() - 2).str.replace_all(r'\\(["\\])', "$1")
    plain = value.str.replace(r"^(-?\d+)[iu]$", "$1").replace(_TRUTH)
    return pl.when(value.str.starts_with('"')).then(text).otherwise(plain)
