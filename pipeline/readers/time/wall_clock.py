"""Reading the time columns: what the clock showed, and the zone if the row states one."""

import re
from calendar import month_name
from collections.abc import Mapping
from typing import Any, Literal

import polars as pl

from ...formats.table import FAULT, Table
from ...formats.times.origins import COUNT, origin_of
from ...formats.times.texts import (
    DAY,
    NANOS,
    YEARS,
    clock_of,
    day_of,
    in_half_of_day,
    month_number,
    parse_texts,
    time_of_day,
)
from ...formats.times.zones import offset_seconds, zone_named
from ...model.errors import UnreadableError
from ..file import File
from ..time_columns import TimeColumns
from .numbers import read_numbers_as_times
from .zones import with_zones

Unit = Literal["us", "ns"]
_ORDER_HINTS = {
    "ymd": r"\by+[-/.]m+[-/.]d+\b",
    "mdy": r"\bm+[-/.]d+[-/.]y+\b",
    "dmy": r"\b[dtj]+[-/.]m+[-/.][yja]+\b",
}
# Columns that refine a time: their unit in nanoseconds, and how many seconds they span.
_FINER = {"second": (NANOS, 60), "fraction": (NANOS, 1), "ms": (10**6, 1), "us": (10**3, 1), "ns": (1, 1)}
_SAMPLE = 20_000
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T])\d\d:\d\d(:\d\d(\.\d{3}|\.\d{6}|\.\d{9})?)?(Z|\+00:00)?")


def read_times(table: Table, columns: TimeColumns, files: Mapping[int, File]) -> pl.DataFrame:
    """For each row `_wall`, in nanoseconds since 1970 as if the clock ran on UTC, and the `_zone` that is stated."""
    cells, roles = table.cells, dict(columns.roles)
    source = next(iter(files.values())).source
    if counted := _counted(table, columns, source.time_format):
        times = _elapsed(cells[columns.headers[0]], counted)
    elif source.time_format and "text" in roles and not cells[roles["text"]].dtype.is_temporal():
        try:
            times = _formatted(cells, columns, source.time_format)
        except pl.exceptions.PolarsError:
            raise UnreadableError(
                f'`time_format: "{source.time_format}"` is no pattern of a whole date and time. '
                'Write one like "%d/%m/%Y %H:%M" for this source in sensorlake.yaml, then run again.'
            ) from None
        _refuse_if_none_fits(times["_wall"], cells, columns, files)
    elif cells[columns.headers[0]].dtype == pl.Datetime and ("stamp" in roles or "text" in roles):
        times = _typed(cells[columns.headers[0]])
    else:
        plain = _plain_iso(cells[roles["stamp"]]) if "stamp" in roles else None
        times = _written(table, roles, files) if plain is None else plain
    wall = pl.col("_wall")
    for role, (scale, n_seconds) in _FINER.items():
        if role in roles and (role != "second" or "clock" in roles):
            extra = (_number(cells[roles[role]]) * scale).round().cast(pl.Int64, strict=False)
            wall += pl.when(extra.is_between(0, n_seconds * NANOS - 1)).then(extra)
    if "half" in roles:
        wall = in_half_of_day(wall, as_text(cells[roles["half"]]))
    if "since" in roles:
        # An interval that ends at an earlier time of day than it starts has run past midnight.
        is_overnight = wall % DAY < clock_of(as_text(cells[roles["since"]]))["clock"]
        is_at_24 = as_text(cells[roles["clock"]]).str.starts_with("24")
        wall += pl.when(is_overnight & ~is_at_24).then(DAY).otherwise(0)
    in_column = None
    if "zone" in roles:
        texts = as_text(cells[roles["zone"]])
        named = {text: zone_named(f"+{text}" if text[0].isdigit() else text, of_a_row=True) for text in _values(texts)}
        in_column = texts.replace_strict(named, default=None, return_dtype=pl.String)
    return with_zones(times.select(_wall=wall, _zone=pl.col("_zone").cast(pl.String)), in_column, table, columns, files)


def as_text(cells: pl.Series) -> pl.Series:
    """Without padding, and null where empty."""
    if cells.dtype.is_float():
        whole = cells.cast(pl.Int64, strict=False)
        return pl.select(
            pl.when(whole == cells).then(whole.cast(pl.String)).otherwise(cells.cast(pl.String))
        ).to_series()
    if cells.dtype == pl.Time:
        return cells.dt.to_string("%H:%M:%S%.f")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def _values(texts: pl.Series) -> list[str]:
    return texts.drop_nulls().unique().to_list()


def _number(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _typed(times: pl.Series) -> pl.DataFrame:
    zone = getattr(times.dtype, "time_zone", None)
    scale = {"ms": 10**6, "us": 10**3, "ns": 1}[getattr(times.dtype, "time_unit", "us")]
    ticks = pl.col("ticks")
    fits = ticks.is_between(YEARS.start // scale, YEARS.stop // scale)
    frame = times.cast(pl.Int64).to_frame("ticks")
    return frame.select(_wall=pl.when(fits).then(ticks * scale), _zone=pl.lit("UTC" if zone else None, pl.String))


def _counted(table: Table, columns: TimeColumns, time_format: str | None) -> str | None:
    """The unit of a time that counts from an origin: as the source gives it, or else the file."""
    header = columns.headers[0]
    if table.cells[header].dtype.is_temporal() or columns.roles[0][0] not in {"stamp", "text"}:
        return None
    said = time_format or table.units.get(header) or re.sub(r".*[(\[](.* .*)[)\]]$", r"\1", header)
    if (found := COUNT.search(said)) is None:
        return None
    # Unix time is known by its size, however its origin is spelled. An export may write times out, and keep the unit.
    is_unix = re.match(r"(?i)(?:milli|m)?s\w* since \D*(?:0?1\D+)*1970(?:\D+0?1)*(?:[ T][0:.]+)?(?:\D*)$", found[0])
    return found[0] if time_format or (not is_unix and _number(table.cells[header]).count()) else None


def _elapsed(cells: pl.Series, unit: str) -> pl.DataFrame:
    """From counts of a unit such as `days since 2025-12-31 00:00:00`. A whole second within the last digit is meant."""
    origin, texts, counts = origin_of(unit), as_text(cells).str.replace(",", ".", literal=True), _number(cells)
    digits = texts.str.extract_groups(r"^(?<whole>\d+)(?:\.(?<fraction>\d*))?$").struct.unnest()
    whole = digits["whole"].cast(pl.Int64, strict=False).fill_null(counts.floor().cast(pl.Int64, strict=False))
    fraction = ("0." + digits["fraction"] + "0").cast(pl.Float64).fill_null(counts - whole)
    seconds, size = pl.lit(fraction) * (origin.step / NANOS), origin.step / NANOS
    doubt = size / pl.lit(10.0).pow(digits["fraction"].str.len_bytes())
    meant = pl.when((seconds - seconds.round()).abs() < doubt / 2).then(seconds.round() / size).otherwise(fraction)
    # Unix time is in UTC, whether or not that is said.
    zone = origin.zone or (None if origin.start else "UTC")
    times = origin.times(whole, pl.select(meant).to_series())
    return times.to_frame("_wall").with_columns(_zone=pl.lit(zone, pl.String))


def _plain_iso(texts: pl.Series) -> pl.DataFrame | None:
    """The quick way, for a column that is all in one ISO spelling."""
    if texts.dtype != pl.String or texts.is_empty() or not (match := _ISO.fullmatch(texts[0] or "")):
        return None
    if len(texts) > _SAMPLE and not texts.has_nulls() and texts[:_SAMPLE].n_unique() < _SAMPLE // 4:
        # Many devices report at the same times, so each time is parsed once.
        distinct = texts.unique(maintain_order=True)
        parsed = _plain_iso(distinct)
        return None if parsed is None else parsed[texts.cast(pl.Enum(distinct)).to_physical()]
    if texts.has_nulls() or not "1678" <= str(texts.min()) <= str(texts.max()) < "2262":
        return None
    fraction = f"%.{len(match[3]) - 1}f" if match[3] else ""
    pattern = f"%Y-%m-%d{match[1]}%H:%M{':%S' if match[2] else ''}{fraction}{match[4] or ''}"
    spelling = re.sub(r"\d", "[0-9]", re.sub(r"([.+])", r"\\\1", match[0]))
    # The parser is lenient, and would also turn a leap second into the next one.
    if not texts.str.contains(f"^{spelling.replace(':[0-9]', ':[0-5]')}$").all():
        return None
    times = texts.str.to_datetime(pattern, time_unit="ns", strict=False, cache=False).cast(pl.Int64)
    return times.to_frame("_wall").with_columns(_zone=pl.lit("UTC" if match[4] else None, pl.String))


def _formatted(cells: pl.DataFrame, columns: TimeColumns, time_format: str) -> pl.DataFrame:
    texts = pl.select(pl.concat_str([as_text(cells[header]) for header in columns.headers], separator=" ")).to_series()
    # Python's `%S.%f` is a decimal fraction; polars would take those digits for a count of nanoseconds.
    pattern = time_format.replace(".%f", "%.f")
    unit: Unit = "ns" if texts.str.contains(r"\.\d{7}").any() else "us"
    if "%H" in pattern and not re.search("%[MTR]", pattern):
        texts, pattern = texts + " 00", pattern + " %M"
    if offset := re.search("%[:#]?z", pattern):
        zones = texts.str.extract(r"(Z|[-+]\d\d:?\d\d)\s*$" if offset.end() == len(pattern) else r"([-+]\d\d:?\d\d)")
        named = {text: zone_named(text) for text in _values(zones)}
        instants = texts.str.to_datetime(pattern.replace(offset[0], "%#z"), time_unit=unit, strict=False)
        return _in_zones(_typed(instants), zones.replace_strict(named, default=None, return_dtype=pl.String))
    times = _typed(texts.str.to_datetime(pattern, time_unit=unit, strict=False))
    if "%Z" in pattern:
        zones = texts.str.extract(r"\b([A-Z]{3,4})\s*$")
        named = {text: zone_named(text, of_a_row=True) for text in _values(zones)}
        return times.with_columns(_zone=zones.replace_strict(named, default=None, return_dtype=pl.String))
    return times.with_columns(_zone=pl.lit("UTC")) if re.search("%s|(?<!%)Z$|UTC", pattern) else times


def _refuse_if_none_fits(
    times: pl.Series, cells: pl.DataFrame, columns: TimeColumns, files: Mapping[int, File]
) -> None:
    """A pattern that fits no row of a file is wrong, and the file can be taken once it is mended."""
    rows = cells.with_columns(_time=times).filter(_is_sound(cells), pl.col("_time").count().over("_piece") == 0)
    for row in rows.unique("_piece", keep="first").iter_rows(named=True):
        if not (file := files[row["_piece"]]).is_tail:
            file.refuse(
                f'line {row["_line"]}: "{" ".join(str(row[header]) for header in columns.headers)[:80]}" doesn\'t fit '
                f'`time_format: "{file.source.time_format}"`. Mend that in sensorlake.yaml, then run again.'
            )


def _in_zones(instants: pl.DataFrame, zones: pl.Series) -> pl.DataFrame:
    """Turns instants back into what the clock showed, so that another zone can override the stated one."""
    shifts = {zone: (offset_seconds(zone) or 0) * NANOS for zone in _values(zones)}
    shift = zones.replace_strict(shifts, default=0, return_dtype=pl.Int64)
    return instants.select(_wall=pl.col("_wall") + shift, _zone=zones.fill_null("UTC"))


def _written(table: Table, roles: dict[str, str], files: Mapping[int, File]) -> pl.DataFrame:
    cells = table.cells
    if (header := roles.get("stamp") or roles.get("date")) is None:
        times = _from_parts(cells, roles, next(iter(files.values())).source.year)
    else:
        rows = cells.select("_piece", "_line", text=as_text(cells[header]), is_sound=_is_sound(cells))
        if "date" in roles and len(roles) > 1:
            rows = rows.with_columns(pl.col("text").str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", ""))
        said = f"{header} {table.units.get(header, '')}"
        times = _from_texts(rows, said, table, files, is_date="date" in roles)
    if "clock" in roles:
        clocks = clock_of(as_text(cells[roles["clock"]]))
        return times.select(_wall=pl.col("_wall") + clocks["clock"], _zone=clocks["zone"])
    if clock := [role for role in ("hour", "hhmm", "hhmmss", "seconds", "digits") if role in roles]:
        return times.with_columns(pl.col("_wall") + _clock_from_parts(cells, roles, clock[0], files))
    return times


def _from_texts(
    rows: pl.DataFrame, said: str, table: Table, files: Mapping[int, File], *, is_date: bool
) -> pl.DataFrame:
    """`said` is the header and its unit, which may tell the order of the date or what numbers count."""
    hint = next((order for order, hint in _ORDER_HINTS.items() if re.search(hint, said, re.IGNORECASE)), None)
    source = next(iter(files.values())).source
    parsed = parse_texts(rows["text"].unique(), year_first="ymd" in (hint, source.date_order))
    parsed = parsed.with_columns(pl.col("serial") + table.serial_shift * DAY)
    rows = rows.join(parsed, on="text", how="left", maintain_order="left")
    wall = pl.col("wall")
    if parsed["is_open"].any():
        if not (hint or source.date_order) and parsed["text"].str.contains(r"^(\d\d[-/.]){2}\d\d\b").any():
            _refuse_if_year_may_be_first(rows, files)
        month_first = [piece for piece, order in _date_orders(rows, hint, files).items() if order == "mdy"]
        wall = pl.when(pl.col("is_open") & pl.col("_piece").is_in(month_first)).then("swapped").otherwise(wall)
    rows = read_numbers_as_times(rows.with_columns(wall=wall), said, files, is_date=is_date)
    return rows.select(_wall="wall", _zone="zone")


def _is_sound(cells: pl.DataFrame) -> pl.Expr:
    return pl.col(FAULT).is_null() if FAULT in cells else pl.lit(True)


def _refuse_if_year_may_be_first(rows: pl.DataFrame, files: Mapping[int, File]) -> None:
    """`26-03-13` may be in 2026 or in 2013. From one day to the next, the number that moves is the day."""
    parts = pl.col("text").str.extract_groups(r"^(?<one>\d\d)(?<mark>[-/.])(?<month>\d\d)[-/.](?<last>\d\d)\b")
    dates = rows.filter("is_open", "is_sound").select("_piece", "_line", "text", parts.struct.unnest()).drop_nulls()
    one, month, last = (pl.col(name).cast(pl.Int8) for name in ("one", "month", "last"))
    signs = dates.group_by("_piece").agg(
        pl.col("_line", "text", "mark").first(),
        is_possible=(month.is_between(1, 12) & last.is_between(1, 31)).all() & (one != last).any(),
        first_moves=((one.diff() != 0) & (last.diff() == 0)).sum(),
        last_moves=((one.diff() == 0) & (last.diff() != 0)).sum(),
    )
    for piece, line, text, mark, is_possible, first_moves, last_moves in signs.iter_rows():
        # With slashes or points the year is hardly ever first, so there it takes a sign to raise the doubt.
        is_doubtful = last_moves > first_moves or (mark == "-" and not first_moves)
        if is_possible and is_doubtful and not files[piece].is_tail:
            files[piece].refuse(_unordered(f'line {line}: "{text}" could have the year first or last.', "ymd"))


def _unordered(cause: str, *more: str) -> UnreadableError:
    orders = (*more, "dmy", "mdy")
    remedy = (
        f"Set `date_order: {'`, `'.join(orders[:-1])}` or `mdy` for this source in sensorlake.yaml, then run again."
    )
    return UnreadableError(cause, remedy, "date_order", orders)


def _date_orders(rows: pl.DataFrame, hint: str | None, files: Mapping[int, File]) -> dict[int, str | None]:
    """Whether each piece has the day or the month first. One that leaves it open is refused."""
    day_first, month_first = pl.col("wall").is_not_null(), pl.col("swapped").is_not_null()
    either = pl.col("wall") != pl.col("swapped")
    signs = (
        rows.filter("is_open", "is_sound")
        .group_by("_piece")
        .agg(
            dmy=pl.col("text").filter(day_first & ~month_first).first(),
            mdy=pl.col("text").filter(month_first & ~day_first).first(),
            open=pl.col("text").filter(either).first(),
            line=pl.col("_line").filter(either).first(),
        )
    )
    return {sign["_piece"]: _date_order(sign, hint, files[sign["_piece"]]) for sign in signs.iter_rows(named=True)}


def _date_order(sign: Mapping[str, Any], hint: str | None, file: File) -> str | None:
    shown, setting = [order for order in ("dmy", "mdy") if sign[order]], file.source.date_order
    order: str | None = file.facts.get("date_order")
    if order is None and len(shown) == 1:
        order = file.facts["date_order"] = shown[0]
        if (told := hint or setting) not in (None, order) and sign["open"]:
            file.refuse(f'"{sign[order]}" is in the order {order}, though {told} is stated. Mend that, then run again.')
    # No country writes the month first with points.
    order = order or hint or setting or ("dmy" if re.match(r"\d+\.", sign["open"] or "") and not shown else None)
    if order is None and shown:
        file.refuse(_unordered(f'"{sign["dmy"]}" has the day first, and "{sign["mdy"]}" the month.'))
    elif order is None and sign["open"]:
        one, other = map(int, re.findall(r"\d+", sign["open"])[:2])
        dates = f"{one} {month_name[other]} or {month_name[one]} {other}"
        file.refuse(
            _unordered(f'line {sign["line"]}: "{sign["open"]}" could be {dates}, and no later date settles it.')
        )
    file.date_order = order
    return order


def _whole(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.replace(r"[.,]0*$", "").cast(pl.Int64, strict=False)


def _from_parts(cells: pl.DataFrame, roles: dict[str, str], year: int | None) -> pl.DataFrame:
    years = _whole(cells[roles["year"]]) if "year" in roles else pl.repeat(year, cells.height, eager=True)
    if "doy" in roles:
        parts = pl.DataFrame({"year": years, "doy": _whole(cells[roles["doy"]])})
        day = day_of(pl.col("year"), doy=pl.col("doy"))
    else:
        months = as_text(cells[roles["month"]]).str.replace(r"[.,]0*$", "")
        parts = pl.DataFrame({"year": years, "month": months, "day": _whole(cells[roles["day"]])})
        day = day_of(pl.col("year"), month_number(pl.col("month")), pl.col("day"))
    return parts.select(_wall=day, _zone=pl.lit(None, pl.String))


def _clock_from_parts(cells: pl.DataFrame, roles: dict[str, str], role: str, files: Mapping[int, File]) -> pl.Series:
    parts = pl.DataFrame({"_piece": cells["_piece"], "text": as_text(cells[roles[role]])})
    parts = parts.with_columns(
        number=_number(cells[roles[role]]),
        minute=_number(cells[roles["minute"]]) if "minute" in roles else 0.0,
        second=_number(cells[roles["second"]]) if "second" in roles else 0.0,
    )
    number, second = pl.col("number"), pl.col("second")
    spellings = {
        "hours": (number // 1, (number % 1 * 60).round() + pl.col("minute"), second),
        "hhmm": (number // 100, number % 100, second),
        "hhmmss": (number // 10000, number // 100 % 100, number % 100),
    }
    clocks = {
        name: time_of_day(h.cast(pl.Int64, strict=False), m.cast(pl.Int64, strict=False), (s * NANOS).round())
        for name, (h, m, s) in spellings.items()
    }
    clocks["days"] = (pl.when(number.is_between(0, 1)).then(number) * 86_400).round().cast(pl.Int64) * NANOS
    clocks["seconds"] = (pl.when(number.is_between(0, 86_400)).then(number) * 10**6).round().cast(pl.Int64) * 1000
    if role in clocks or "minute" in roles:
        return parts.select(clocks.get(role, clocks["hours"])).to_series()
    spelling = pl.col("_piece").replace_strict(_clock_spellings(parts, role, roles[role], files), default=None)
    return parts.select(pl.coalesce(pl.when(spelling == name).then(each) for name, each in clocks.items())).to_series()


def _clock_spellings(parts: pl.DataFrame, role: str, header: str, files: Mapping[int, File]) -> dict[int, str]:
    """A time of day in digits alone: `15` may be 15:00 or 00:15, and `43200` may be 04:32 or noon."""
    number, steps = pl.col("number"), pl.col("number").drop_nulls().unique().sort().diff().drop_nulls()
    is_no_clock = (number % 100 > 59) | ((number // 100 % 100 > 59) & (number.max() > 9999))
    signs = parts.group_by("_piece").agg(
        # One damaged cell must not decide.
        high=pl.col("number").quantile(0.9, "higher"),
        digits=pl.col("text").str.extract(r"^(\d+)").str.len_bytes().quantile(0.9, "higher"),
        has_fraction=(pl.col("number") % 1 > 0).any(),
        are_seconds=(is_no_clock.mean() > 0.2) & (number.max() <= 86_400) & ((steps == steps.median()).mean() > 0.75),
    )
    found = {}
    for piece, high, digits, has_fraction, are_seconds in signs.fill_null(0).iter_rows():
        facts = files[piece].facts
        if "clock" not in facts and are_seconds and digits > 4:
            facts["clock"] = "seconds"
        if "clock" not in facts and (digits > 2 or high > 24):
            facts["clock"] = "hhmmss" if digits > 4 else "hhmm"
        found[piece] = facts.get("clock") or ("days" if role == "digits" and has_fraction and high <= 1 else "hours")
        if found[piece] == "hours" and role == "digits" and high > 0:
            files[piece].refuse(
                f"`{header}` could count hours or minutes. Set `time_format` for this source in sensorlake.yaml, "
                'such as "%Y-%m-%d %H", then run again.'
            )
    return found
