"""Columns that tell series apart. Without them, the rows of one time would replace each other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import polars as pl

from ...formats.table import FAULT, Table
from ...formats.times.texts import NANOS
from ...formats.times.zones import offset_seconds
from ...model.errors import UnreadableError
from ..file import File, Sheet
from ..headers import first_named, is_index, is_unnamed, label, names_a_quantity, words_of
from ..time.wall_clock import as_text
from ..time_columns import shape_of
from .channels import VALUES, Long, is_from_influx

_NUMBER = r"^[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?$"
_MOST_TRIED, _MOST_JOINED = 8, 3
_GLANCE = 100
_VARIABLE = re.compile(
    r"variab|param|quantit|gr(?:ö|oe)(?:ß|ss)e|grootheid|grandeur|magnitud|element|signal|^tag(?: name)?$"
)
_BESIDE_A_VALUE = re.compile(r"\b(?:qc|flags?|quality|status|id|code|lat|latitude|lon|longitude|table)\b")


def n_conflicts(key: pl.DataFrame, values: pl.DataFrame) -> int:
    """How many rows would replace another value of the same key."""
    if not values.width or not (is_shared := key.is_duplicated()).any():
        return 0
    named = [column.alias(f"{at}") for at, column in enumerate((*key, *values))]
    keys = [column.name for column in named[: key.width]]
    n_values = pl.DataFrame(named).filter(is_shared).group_by(keys).agg(pl.all().drop_nulls().n_unique())
    return int((n_values.drop(keys).max_horizontal().cast(pl.Int64) - 1).clip(0).sum())


def are_many(n_conflicts: int, n_rows: int) -> bool:
    """Too many to be corrections."""
    return 10 * n_conflicts > n_rows


def _telling_apart(key: pl.DataFrame, others: pl.DataFrame) -> tuple[str, ...]:
    """The fewest columns of text that make nearly every key unique, and rather words than numbers."""
    times = key.hash_rows().alias("\0key")
    n_rows, n_keys, most_at_once = len(times), times.n_unique(), int(times.unique_counts().sort()[-1])
    found: list[tuple[bool, int, str]] = []
    for texts in others:
        if texts.has_nulls() or len(names := texts.unique()) < 2:
            continue
        is_words = not names.str.contains(_NUMBER).all() and not shape_of(names[0])
        # A measured number would do so by chance, unless it has no more values than there are series.
        is_tight = len(names) <= most_at_once
        is_whole = names.str.contains(r"^\d+$").all()
        if (is_words and is_tight) or (2 * len(names) <= n_rows and (is_words or is_whole or is_tight)):
            found.append((not is_words, len(names), texts.name))
    tried = sorted(found, key=lambda each: each[:2])[:_MOST_TRIED]
    ways = (way for size in range(1, _MOST_JOINED + 1) for way in combinations(tried, size))
    for way in sorted(ways, key=lambda way: any(is_number for is_number, *_ in way)):
        if len(way) > 1 and any(is_number and n > most_at_once for is_number, n, _ in way):
            continue
        headers = [header for header in others.columns if header in {name for *_, name in way}]
        n_left = n_rows - pl.DataFrame([times, *(others[header] for header in headers)]).n_unique()
        if 10 * n_left <= n_rows - n_keys:
            return tuple(headers)
    return ()


def _texts(cells: pl.DataFrame, headers: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(
        [as_text(cells[header]).alias(header) for header in headers if not cells[header].dtype.is_nested()]
    )


def likely_series(
    table: Table, times: pl.DataFrame, sid: str | None, long: Long | None, preamble: str
) -> tuple[tuple[str, ...], Long | None]:
    """The columns that together name a row's device, and those of a long table, beyond what their headers show."""
    sids: tuple[str, ...] = (sid,) if sid else ()
    is_sound = times["_wall"].is_not_null() & times[FAULT].is_null()
    cells, key = table.cells.filter(is_sound), times.filter(is_sound)
    known = (*sids, *(long.headers if long else ()))
    free = [header for header in table.headers if header not in known]
    if (tags := _influx_tags(table, preamble)) is not None:
        free = [header for header in free if header not in ("result", "table")]
        if long and "_measurement" in free and (cells[long.variable] == "value").all():
            long = Long("_measurement", long.value)
            free.remove("_measurement")
        sids = sids or _fewest(_texts(cells, [tag for tag in tags if tag in free]))
    named = [cells[header].alias(f"\0{header}") for header in (*sids, *([long.variable] if long else []))]
    # Devices in different zones share either their instants or what their clocks show.
    key = min((pl.DataFrame([time, *named]) for time in (key["_wall"], _instants(key))), key=pl.DataFrame.n_unique)
    if not are_many(key.height - key.n_unique(), key.height):
        return sids, long
    texts = _texts(cells, [header for header in free if header not in sids])
    numbers = [column.name for column in texts if column.str.contains(_NUMBER).sum() > column.count() / 2]
    found = _telling_apart(key, texts)
    measured = [header for header in numbers if header not in found and not is_index(header)]
    values = cells.select(long.value) if long else pl.DataFrame([texts[header] for header in measured])
    if not found or not _clash(key, values, has_sid=bool(sids)):
        return sids, long
    if long is None and (long := _long_by_cells(texts, found, measured, has_sid=bool(sids))):
        found = tuple(header for header in found if header != long.variable)
    elif long and not table.long and _names_quantities(texts[found[0]]) > 0.5 > _names_quantities(cells[long.variable]):
        found, long = (long.variable, *found[1:]), replace(long, variable=found[0])
    return (*sids, *found), long


def _instants(times: pl.DataFrame) -> pl.Series:
    """Near enough to compare rows: only fixed offsets count."""
    shifts = {zone: (offset_seconds(zone) or 0) * NANOS for zone in times["_zone"].drop_nulls().unique()}
    return times["_wall"] - times["_zone"].replace_strict(shifts, default=0, return_dtype=pl.Int64)


def _names_quantities(cells: pl.Series) -> float:
    """The share of its words that do."""
    names = as_text(cells.unique()).drop_nulls()
    return sum(map(names_a_quantity, names)) / max(1, len(names))


def _clash(key: pl.DataFrame, values: pl.DataFrame, *, has_sid: bool) -> bool:
    """Rows that fill different cells are one reading. So are those of one device that mostly agree."""
    if not has_sid:
        filled = values.select(pl.when(pl.all().is_not_null()).then(pl.int_range(pl.len())).name.keep())
        return not values.width or are_many(n_conflicts(key, filled), key.height)
    varying = [column.to_frame() for column in values if column.n_unique() > 1]
    return 2 * sum(are_many(n_conflicts(key, column), key.height) for column in varying) >= max(1, len(varying))


def _influx_tags(table: Table, preamble: str) -> list[str] | None:
    """None for a table that InfluxDB's query language didn't write."""
    if not is_from_influx(table):
        return None
    tags = [h for h in table.headers if h[0] != "_" and h not in ("result", "table") and not is_unnamed(h)]
    if "_value" in table.headers:
        return tags
    # Where each field has a column, the tags are those that the rows are grouped by.
    groups, names = (re.search(rf"(?m)^{start}.*", preamble) for start in ("#group,", ",result,"))
    marks = dict(zip(names[0].split(","), groups[0].lower().split(","), strict=False)) if groups and names else {}
    return [tag for tag in tags if marks.get(tag) == "true"]


def _fewest(tags: pl.DataFrame) -> tuple[str, ...]:
    """Without the tags that the others imply."""
    kept = [tag.name for tag in tags if tag.n_unique() > 1]
    for tag in sorted(kept, key=lambda tag: (-tags[tag].null_count(), -kept.index(tag))):
        rest = [other for other in kept if other != tag]
        if rest and tags[rest].n_unique() == tags[kept].n_unique():
            kept = rest
    return tuple(kept)


def _long_by_cells(texts: pl.DataFrame, found: Sequence[str], numbers: Sequence[str], *, has_sid: bool) -> Long | None:
    """One column of values, beside one whose cells name quantities or go with different units."""
    values = [header for header in numbers if not _BESIDE_A_VALUE.search(words_of(header))]
    if (value := first_named(values, VALUES) or (values[0] if len(values) == 1 else None)) is None:
        return None
    unit = first_named(texts.columns, ("unit", "units", "uom", "einheit", "eenheid", "unité", "unidad"))
    if label(value).unit or names_a_quantity(value):
        return None

    def likeness(header: str) -> float:
        names = texts[header].unique()
        fixes_unit = unit and texts[unit].n_unique() > 1 and texts[[header, unit]].n_unique() == len(names)
        return bool(fixes_unit) + bool(_VARIABLE.search(words_of(header))) + _names_quantities(names)

    if not (named := [header for header in found if header != unit]):
        return None
    variable = max(named, key=likeness)
    return Long(variable, value, unit) if likeness(variable) >= 0.5 or (has_sid and len(named) == 1) else None


def joined_sid(table: Table, headers: Sequence[str]) -> str:
    """Adds a column with the cells of these, joined by hyphens, and gives its header."""
    name, parts = " + ".join(headers), [as_text(table.cells[header]) for header in headers]
    if len(headers) > 1:
        joined = pl.concat_str(parts, separator="-", ignore_nulls=True)
        table.cells = table.cells.with_columns(pl.when(joined != "").then(joined).alias(name))
    return name


def refuse_mixed_series(
    rows: pl.DataFrame,
    sheets: Sequence[tuple[Sheet, str | None, Sequence[str]]],
    channels: Sequence[str],
    files: Mapping[int, File],
) -> None:
    """Refuses a piece whose rows replace each other, though a column that nothing reads tells them apart.

    Each sheet comes with the header of its sid, and those that nothing reads.
    """
    headers = list(dict.fromkeys(header for *_, unread in sheets for header in unread))
    if len(sheets) == 1:
        headers = [header for header in headers if _may_name_series(sheets[0][0].table.cells[header])]
    if not headers or rows.select(((pl.col("ts").diff() > 0) | (pl.col("_piece").diff() != 0)).all()).item():
        return
    rows = rows.filter(pl.col("ts").is_not_null(), pl.col(FAULT).is_null())
    keys = rows.select("_piece", "sid", "_series", "ts").hash_rows()
    if keys.n_unique() == len(keys):
        return
    repeats = rows.select("_piece", key=keys).group_by("_piece").agg(n=pl.len(), n_keys=pl.col("key").n_unique())
    suspects = [piece for piece, n, n_keys in repeats.iter_rows() if are_many(n - n_keys, n)]
    for (piece,), own in rows.filter(pl.col("_piece").is_in(suspects)).sort("_sheet").group_by("_piece"):
        key = own.select("sid", "_series", "ts")
        n_replaced = n_conflicts(key, pl.DataFrame([own[name] for name in channels if name in own]))
        if not are_many(n_replaced, own.height):
            continue
        parts = [(sheets[int(at)], some["_row"]) for (at,), some in own.group_by("_sheet", maintain_order=True)]
        shared = [header for header in headers if all(header in unread for (_, _, unread), _ in parts)]
        others = pl.concat(_texts(sheet.table.cells[at], shared) for (sheet, _, _), at in parts)
        if found := _telling_apart(key, others):
            files[piece].refuse(_mixed(n_replaced, own.height, parts[0][0][1], found))


def _may_name_series(cells: pl.Series) -> bool:
    """By a glance, which spares most files the search: it has words, or numbers that recur."""
    if cells.dtype.is_nested():
        return False
    seen = as_text(pl.concat([cells.head(_GLANCE), cells.gather_every(len(cells) // _GLANCE + 1, len(cells) // 200)]))
    names = seen.drop_nulls().unique()
    return len(names) > 1 and (2 * len(names) <= len(seen) or not names.str.contains(_NUMBER).all())


def _mixed(n_replaced: int, n_rows: int, sid: str | None, found: Sequence[str]) -> UnreadableError:
    columns = [*([sid] if sid else []), *found]
    rule = f"columns: [{', '.join(columns)}]" if len(columns) > 1 else f"column: {columns[0]}"
    return UnreadableError(
        f"{n_replaced:,} of its {n_rows:,} rows would replace another of the same time, though "
        f"{' with '.join(f'`{header}`' for header in found)} tells them apart.",
        f"For this source in sensorlake.yaml, set `sid: {{{rule}}}` if they are devices, `long` if they are variables, "
        "or `where` to read just some. If they are corrections, read that column as a channel. Then run again.",
        "sid",
        columns,
    )
