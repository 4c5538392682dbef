"""The zone of each row, from what its cells, its header and its format state, and from where the source stands."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from ...formats.table import FAULT, Table
from ...formats.times.abbreviations import ELSEWHERE, HOURS_OF_A_ROW, meaning_of, offset_of, standard_hours
from ...formats.times.zones import (
    STANDARD,
    is_abbreviation,
    offset_seconds,
    says_standard_time,
    usually,
    zone_in_header,
)
from ..file import File
from ..time_columns import TimeColumns

_SET = "for this source in sensorlake.yaml"
_MEZ = "+01:00"
_YEAR = pl.col("_wall").cast(pl.Datetime("ns")).dt.year()


def with_zones(
    times: pl.DataFrame, in_column: pl.Series | None, table: Table, columns: TimeColumns, files: Mapping[int, File]
) -> pl.DataFrame:
    """Completes `_zone`: a row's own, or else a column's, or else the table's. Null where the source's is to hold."""
    headers = " ".join(f"{h} {table.units.get(h, '')}" for role, h in columns.roles if role != "zone")
    of_table = _stated_zone(table, columns) or (STANDARD if says_standard_time(headers) else None)
    if override := next(iter(files.values())).timezone:
        return times.with_columns(_zone=_standard(times, override) if of_table == STANDARD else pl.lit(override))
    zone = pl.col("_zone")
    times = times.with_columns(_meant(times, table, files))
    for stated in (in_column, of_table):
        if stated is not None and (n_open := n_without_zone(times)):
            if n_open == times.height:
                rest = times.with_columns(_zone=pl.lit(stated))
                times = rest.with_columns(_meant(rest, table, files))
            else:
                rest = times.with_columns(_zone=pl.when(zone.is_null()).then(pl.lit(stated)))
                times = times.with_columns(zone.fill_null(rest.select(_meant(rest, table, files)).to_series()))
    if of_table is None and n_without_zone(times):
        _doubt_a_header(headers, times, table, files)
    return _by_convention(times, table, columns, files) if table.agency and of_table == table.zone else times


def n_without_zone(rows: pl.DataFrame) -> int:
    """Mostly all rows have one zone, which polars holds once for as long as nobody takes the column out."""
    return int(rows.select(pl.col("_zone").null_count()).item())


def zones_in(rows: pl.DataFrame) -> list[str]:
    return sorted(rows.select(pl.col("_zone").unique()).to_series().drop_nulls())


def _stated_zone(table: Table, columns: TimeColumns) -> str | None:
    """The zone in the time columns' headers or units, or else in what the file says of itself."""
    said = [text for role, h in columns.roles if role != "zone" for text in (h, table.units.get(h, ""))]
    return next(filter(None, map(zone_in_header, said)), table.zone)


def _files_of(is_meant: pl.Series, table: Table, files: Mapping[int, File]) -> list[File]:
    """Those in which such a row is sound."""
    cells = table.cells
    pieces = cells["_piece"].filter(is_meant & cells[FAULT].is_null() if FAULT in cells else is_meant).unique()
    return [files[piece] for piece in pieces]


def _meant(rows: pl.DataFrame, table: Table, files: Mapping[int, File]) -> pl.Expr:
    """`_zone` without abbreviations."""
    zones, home = pl.col("_zone"), next(iter(files.values())).source.timezone
    for name in filter(is_abbreviation, zones_in(rows)):
        is_named = rows.select(zones.eq_missing(name)).to_series()
        if name == STANDARD:
            meant = _standard(rows, home)
            for each in _files_of(is_named, table, files):
                each.needs_timezone = True
        elif table.format == "USGS RDB" and usually(name) != name:
            meant = pl.lit(usually(name))
        else:
            meant = pl.lit(_abbreviated(name, home, _files_of(is_named, table, files)), pl.String)
        zones = pl.when(is_named).then(meant).otherwise(zones)
    return zones.alias("_zone")


def _standard(rows: pl.DataFrame, zone: str | None) -> pl.Expr:
    years = rows.select(_YEAR.drop_nulls().unique()).to_series()
    offsets = {year: offset_of(standard_hours(zone, year)) for year in years} if zone else {}
    return _YEAR.replace_strict(offsets, default=None, return_dtype=pl.String)


def _abbreviated(name: str, home: str | None, files: Iterable[File]) -> str | None:
    meaning = meaning_of(name, home)
    remedy = f"Set `timezone` to the zone that the logger keeps, by a name such as America/Chicago, {_SET}"
    for file in files:
        file.needs_timezone |= meaning.is_local
        if meaning.is_open:
            file.refuse(
                f"its times are in {name}, which has several meanings, and `timezone: {home}` settles none. "
                f"{remedy}, then run again."
            )
        elif meaning.is_doubtful:
            file.doubt(
                f"Its times are in {name}, which is taken for {meaning.zone or home} but may mean another zone. "
                f"{remedy}, then `reread` it."
            )
    return meaning.zone


def _doubt_a_header(headers: str, times: pl.DataFrame, table: Table, files: Mapping[int, File]) -> None:
    """`Time (CET)` leaves the zone to the source, but UTC is not what it says."""
    names = {*HOURS_OF_A_ROW, *ELSEWHERE} - {"WET"}
    if named := next((word for word in re.findall("[A-Z]+", headers) if word in names), None):
        for file in _files_of(times["_zone"].is_null(), table, files):
            if file.source.timezone and offset_seconds(file.source.timezone) == 0:
                file.doubt(
                    f"Its header says {named}, but its times are read as UTC. Set `timezone` to the zone that the "
                    f"logger keeps {_SET}, then `reread` it."
                )


def _by_convention(times: pl.DataFrame, table: Table, columns: TimeColumns, files: Mapping[int, File]) -> pl.DataFrame:
    """An agency's zone overrules the source's, which deserves a word."""
    home = next(iter(files.values())).source.timezone
    if table.agency == "DWD" and table.zone == "UTC" and columns.roles[0][0] in {"stamp", "text"}:
        times = _of_old_dwd(times, table, columns, files)
    if home is None:
        return times
    if (seconds := offset_seconds(home)) is None:
        local = (
            pl.col("_wall")
            .cast(pl.Datetime("ns"))
            .dt.replace_time_zone(home, ambiguous="earliest", non_existent="null")
        )
        given = (pl.col("_wall") - local.cast(pl.Int64)) // 10**9
    else:
        given = pl.lit(seconds)
    kept = {zone: offset_seconds(zone) for zone in times["_zone"].drop_nulls().unique()}
    differs = times.select(pl.col("_zone").replace_strict(kept, default=None, return_dtype=pl.Int64) != given)
    zone = "local standard time, without the daylight saving of" if table.zone == STANDARD else f"{table.zone}, not in"
    for file in _files_of(differs.to_series(), table, files):
        file.report.warnings.append(f"{table.agency} files are read in {zone} `timezone: {home}`")
    return times


def _of_old_dwd(times: pl.DataFrame, table: Table, columns: TimeColumns, files: Mapping[int, File]) -> pl.DataFrame:
    """Before 2000 the DWD's minutes are in MEZ. So are some stations' hours, which only their metadata tells."""
    home = next(iter(files.values())).source.timezone
    n_digits = table.cells[columns.headers[0]].cast(pl.String).str.strip_chars().str.len_bytes()
    is_old = times.select(_YEAR < 2000).to_series().fill_null(False)
    is_mez = is_old & (n_digits == 12)
    if home and offset_seconds(home) == 3600:
        is_mez |= is_old & (n_digits == 10)
    for file in _files_of(is_old & (n_digits == 10), table, files):
        file.needs_timezone = home is not None
        if not home or offset_seconds(home) not in (0, 3600):
            file.doubt(
                "Its hours before 2000 are read as UTC, but the DWD gives some in MEZ. See the station's "
                f'Metadaten_Parameter, set `timezone` to UTC or "{_MEZ}" {_SET}, then `reread` it.'
            )
    return times.with_columns(_zone=pl.when(is_mez).then(pl.lit(_MEZ)).otherwise("_zone"))
