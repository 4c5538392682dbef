"""ZRXP, the exchange format of KISTERS' WISKI: series after series, each under lines of keywords."""

import re

import polars as pl

from ...model.errors import UnreadableError
from ..limits import MEMBERS, too_many
from ..series import NOTE, Series, number_in, table_of_series
from ..table import LINE, TEXT
from ..times.zones import zone_named
from .rows import FIELDS, WRONG_LENGTH, Found, text_of_lines

_SEPARATOR = r"\|\*\||;\*;"
# A keyword runs straight into its value, so one that starts with another comes first.
_KEYWORD = re.compile(
    r"(SANR|SNAME|CDASANAME|CDASA|CCHANNELNO|CCHANNEL|CNAME|CNR|CUNIT|REXCHANGE|RINVAL|TSPATH|TSNAME|TZ|LAYOUT)(.*)"
)
_USUAL_LAYOUT = "timestamp,value,status,remark"
_STAMP = r"^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)$"
# A later part is read after so many headers, so that its series get the same names. This line closes each of them.
_REMEMBERED, _NO_ROW = 200, "-"


def is_zrxp(start: str) -> bool:
    return bool(re.match(rf"\s*(?:##.*\s+)*#(?:ZRXP[A-Z]|REXCHANGE|[A-Z]{{2}}.*(?:{_SEPARATOR}))", start))


def decode(lines: pl.DataFrame) -> Found:
    """A column per parameter, and one such as `W_status` for each further field of its layout."""
    said, is_head = pl.col("said"), pl.col("said").str.starts_with("#")
    everything = lines.with_columns(said=pl.col(TEXT).str.strip_chars())
    lines = everything.filter(said != "", ~said.str.starts_with("##"))
    # A series without rows is followed at once by the first line of the next.
    is_first = is_head & (~is_head.shift(fill_value=False) | said.str.starts_with("#ZRXPVERSION"))
    lines = lines.with_columns(block=is_first.cum_sum().cast(pl.Int64) - 1)
    heads = lines.filter(is_head).group_by("block", maintain_order=True).agg(pl.col(LINE).first(), "said")
    if heads.height > 10 * MEMBERS:
        raise too_many(10 * MEMBERS, "series")
    series, layouts, zones, zone = list[Series](), list[str](), set[str](), ""
    for _, line, head in heads.iter_rows():
        keys = _keys(head)
        zones.add(zone := keys.get("TZ", zone))
        series.append(_series(keys, _zone(zone)))
        layouts.append(_layout(keys, line))
    rows = lines.filter(~is_head).with_columns(
        said.str.extract_all(r'"[^"]*"|\S+').alias(FIELDS), layout=pl.lit(pl.Series(layouts)).gather(pl.col("block"))
    )
    points = pl.concat(
        [_points(rows.filter(layout=layout), layout) for layout in dict.fromkeys(layouts)], how="diagonal"
    )
    faults = points.filter("is_torn").select(LINE, TEXT, reason=pl.lit(WRONG_LENGTH)).rows()
    table = table_of_series(series, points.filter(~pl.col("is_torn")).drop("is_torn", TEXT), "ZRXP", "station", faults)
    table.warnings += [
        f"`TZ{name}` leaves the zone to `timezone`" for name in sorted(zones) if name and not _zone(name)
    ]
    table.preamble = text_of_lines(heads["said"][0])
    # Rows of several lines are merged into one, and the lines that went into another are no footer.
    table.text = text_of_lines(everything.select(pl.when(is_head).then(TEXT).otherwise(pl.lit("")))[TEXT]).encode()
    kept = heads["said"].unique(maintain_order=True)[-_REMEMBERED:].to_list()
    return [table], [line for head in kept for line in (*head, _NO_ROW)] + _last(heads, lines, zone)


def _last(heads: pl.DataFrame, lines: pl.DataFrame, zone: str) -> list[str]:
    """The header that is in force, which more lines may yet join if no row has closed it."""
    head: list[str] = heads["said"][-1].to_list()
    inherited = [f"#TZ{zone}"] if zone and "TZ" not in _keys(head) else []
    return head + inherited + ([] if lines["said"][-1].startswith("#") else [_NO_ROW])


def _keys(head: list[str]) -> dict[str, str]:
    pairs = (_KEYWORD.match(pair.strip()) for line in head for pair in re.split(_SEPARATOR, line[1:]))
    return {pair[1]: pair[2].strip() for pair in pairs if pair and pair[2].strip()}


def _zone(name: str) -> str | None:
    """WISKI's MEZ is winter time all year. Its CET may or may not keep summer time."""
    return "+01:00" if name == "MEZ" else zone_named(re.sub("^(UTC|GMT)0$", "UTC", name))


def _series(keys: dict[str, str], zone: str | None) -> Series:
    def first(*names: str) -> str | None:
        return next((keys[name] for name in names if keys.get(name)), None)

    if len(path := keys.get("TSPATH", "").strip("/").split("/")) == 4:
        keys = dict(zip(("SANR", "CNR", "TSNAME"), path[1:], strict=True)) | keys
    return Series(
        device=first("SANR", "CDASA", "SNAME"),
        name=first("CNAME", "CNR", "CCHANNEL", "CCHANNELNO", "REXCHANGE") or "value",
        id=first("TSNAME", "REXCHANGE", "CCHANNELNO", "CNR"),
        unit=first("CUNIT"),
        zone=zone,
        missing=number_in(keys.get("RINVAL", "-777")),
    )


def _layout(keys: dict[str, str], line: int) -> str:
    layout = re.sub(r"[()\s]", "", keys.get("LAYOUT", _USUAL_LAYOUT)).lower()
    fields = set(layout.split(","))
    if fields & {"forecast", "member"} or not fields >= {"timestamp", "value"}:
        raise UnreadableError(
            f"line {line}: a series in the layout ({layout[:80]}) is no readings, each with a timestamp and a value. "
            "Export the measured series alone, or `exclude` the file."
        )
    return layout


def _points(rows: pl.DataFrame, layout: str) -> pl.DataFrame:
    """Fields after the value are often left out, and some that the layout doesn't name may follow."""
    names, count = layout.split(","), pl.col(FIELDS).list.len()
    field = {name: pl.col(FIELDS).list.get(at, null_on_oob=True).str.strip_chars('"') for at, name in enumerate(names)}
    stamp, value = field.pop("timestamp"), field.pop("value")
    is_joined = (count > 2) & value.str.contains(r"(19|20)\d{12}$")
    is_stamp = stamp.str.contains(r"^\d{8}(\d\d){0,3}$")
    if names[-1] == "remark":
        field["remark"] = (
            pl.col(FIELDS).list.slice(len(names) - 1).list.join(" ").str.strip_chars('"').replace("", None)
        )
    return rows.select(
        LINE,
        TEXT,
        *(cell.alias(NOTE + name) for name, cell in field.items()),
        series="block",
        time=pl.when(is_stamp)
        .then(stamp.str.pad_end(14, "0").str.replace(_STAMP, "$1-$2-$3 $4:$5:$6"))
        .otherwise(stamp),
        value=value.str.replace(r"^(-?\d+),(\d+)$", "$1.$2"),
        is_torn=value.is_null() | is_joined,
    )
