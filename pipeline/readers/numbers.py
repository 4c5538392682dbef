"""Reading cells as numbers or as text: markers of a missing value, decimal commas and thousands separators."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..formats.table import FAULT, Table
from ..model.errors import UnreadableError
from ..settings import Source
from .file import File
from .headers import is_unit, matching

_WORDS = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "mm", "---"})
_NO_NUMBER = (
    r"(?i)^(?:[-+]?nan(?:\(\w*\))?|-?1\.#(?:[qs]nan|ind)\d*|#(?:-?\d+|nv|na|n/d)|[-–—./?*]+|[-.]+,[-.]+"
    r"|none|nil|nd|n\.?a\.?|<na>|nat|missing|no ?data|m|\\n)$"
)
_MARKERS = frozenset({-999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0})
# What NetCDF fills its whole numbers with. In a file that has types of its own, they are true values.
_WHOLE_FILLS = frozenset({-32767.0, -2147483647.0, -9223372036854775806.0})
_TYPED = {"NetCDF", "Parquet"}
# Its fill for other numbers, which an export may round to any number of digits.
_FILL, _FILL_ROUNDING = 9.969209968386869e36, 1e34
# A waveform passes through every value.
_WAVEFORMS = {"WAV", "FLAC"}

_GROUPS = r"[1-9]\d{0,2}"
_OPEN = {mark: rf"^[-+]?{_GROUPS}{re.escape(mark)}\d{{3}}$" for mark in ",."}
_DECIMAL = {
    ",": rf"^[-+]?(?:\d*,\d+(?:[eE][-+]?\d+)?|{_GROUPS}(?:\.\d{{3}})+,\d+|{_GROUPS}(?:\.\d{{3}}){{2,}})$",
    ".": rf"^[-+]?(?:\d*\.\d+(?:[eE][-+]?\d+)?|{_GROUPS}(?:,\d{{3}})+\.\d+|{_GROUPS}(?:,\d{{3}}){{2,}})$",
}
_SPACED = rf"^[-+]?{_GROUPS}(?:[\s'’]\d{{3}})+(?:[.,]\d+)?$"
_NUMBER = re.compile(r"[-+−(]?[\d.,'’\s]*\d[.,]?(?:[eE][-+]?\d+)?[-)]?")
_WITH_UNIT = re.compile(r"[-+−<]?\d[\d.,]{0,20}(?:\s|(?=[%°º]))(\D.{0,20})")
_WIDE = dict(zip("０１２３４５６７８９．，－＋−–", "0123456789.,-+--", strict=True))


def is_number(cell: str) -> bool:
    return len(cell) < 60 and _NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """A number, or what stands in for one."""
    return (
        is_number(cell.lstrip("<>≤≥"))
        or cell.lower() in _WORDS
        or (len(cell) < 20 and re.match(_NO_NUMBER, cell) is not None)
    )


def unit_after(cell: str) -> str | None:
    """The unit in a cell such as `12.5 °C` or `80%`."""
    match = None if cell[-1:].isdigit() and " " not in cell else _WITH_UNIT.fullmatch(cell)
    return match[1] if match and is_unit(match[1]) and match[1][0] not in "-([" else None


def decimal_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove one."""
    short = [cell for cell in cells if len(cell) < 60]
    shown = [m for m in ",." if any(m in c and re.match(_DECIMAL[m], c) and not re.match(_OPEN[m], c) for c in short)]
    return shown[0] if len(shown) == 1 else None


@dataclass(frozen=True)
class Markers:
    words: frozenset[str]
    numbers: frozenset[float]


def markers(table: Table, names: Sequence[str], source: Source, *, is_text: bool = False) -> Markers:
    """The markers of a column that goes by these names: its header, or a long table's variable."""
    among = list(dict.fromkeys([*table.headers, *names])) if source.missing_in else []
    own = [words for name, words in source.missing_in.items() if set(names) & set(matching(name, among))]
    # What stands in for a number, such as `Ice`, is a true word in a column of text.
    own += [tuple(word for word in table.missing.get(name, ()) if is_number(word) or not is_text) for name in names]
    given = {word.strip().lower() for words in (source.missing, *own) for word in words}
    usual = frozenset() if is_text or table.format in _WAVEFORMS else _MARKERS | {_FILL}
    usual |= _WHOLE_FILLS if usual and table.format not in _TYPED else frozenset()
    kept = {word.strip().lower() for word in source.not_missing}
    return Markers((_WORDS | given) - kept, (usual | floats_in(given)) - floats_in(kept))


def floats_in(words: Iterable[str]) -> frozenset[float]:
    """Of those words that are finite numbers."""
    found = set()
    for word in words:
        with suppress(ValueError):
            number = float(word.replace(",", "."))
            found.add(_FILL if abs(number - _FILL) <= _FILL_ROUNDING else number)
    return frozenset(filter(math.isfinite, found))


def read_text(cells: pl.Series, missing: Markers) -> pl.Series:
    texts = cells.cast(pl.String).str.strip_chars()
    return texts.set(texts.str.to_lowercase().is_in(missing.words).fill_null(False), None)


def read_numbers(
    table: Table, wanted: Mapping[str, Markers], files: Mapping[int, File]
) -> dict[str, tuple[pl.Series, pl.Series | None]]:
    """By header: the numbers, and the text of the cells that are neither a number nor a marker, if there are any."""
    cells = table.cells
    spelled = {h: _tidied(cells[h]) for h in wanted if cells[h].dtype == pl.String}
    has_commas = any(texts.str.contains(",", literal=True).any() for texts in spelled.values())
    told = {file.source.decimal or file.facts.get("decimal") for file in files.values()} | {table.decimal}
    if has_commas or "," in told:
        spelled = _with_points(table, spelled, files)
    found = {}
    for header, missing in wanted.items():
        numbers = _floats_of(spelled.get(header, cells[header]))
        values = _without_markers(numbers, missing)
        found[header] = values, _unreadable(cells[header], numbers, missing) if values.has_nulls() else None
    return found


def _floats_of(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Float32 or cells.dtype.is_decimal():
        # The number that was meant is the shortest that gives these bits: 0.1, not 0.10000000149.
        cells = cells.cast(pl.String)
    is_numeric = cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Boolean, pl.Null)
    return (cells if is_numeric else cells.cast(pl.String)).cast(pl.Float64, strict=False)


def _without_markers(numbers: pl.Series, missing: Markers) -> pl.Series:
    # Adding zero takes the sign off a zero.
    values = numbers.to_numpy() + 0.0
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if has_holes := not (math.isfinite(low) and math.isfinite(high)):
        values[np.isinf(values)] = np.nan
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    for marker in missing.numbers:
        rounding = _FILL_ROUNDING if marker == _FILL else 0
        if low - rounding <= marker <= high + rounding:
            values[np.abs(values - marker) <= rounding if rounding else values == marker] = np.nan
            has_holes = True
    return pl.Series(values, nan_to_null=has_holes)


def _unreadable(cells: pl.Series, numbers: pl.Series, missing: Markers) -> pl.Series | None:
    if numbers.null_count() == cells.null_count() and not numbers.is_infinite().any():
        return None
    text = pl.col("text")
    texts = cells.cast(pl.String).str.strip_chars().to_frame("text")
    is_marker = text.str.to_lowercase().is_in(missing.words) | text.str.contains(_NO_NUMBER)
    bad = texts.select(pl.when(numbers.is_infinite().fill_null(True) & ~is_marker).then(text)).to_series()
    return bad if bad.count() else None


def _tidied(cells: pl.Series) -> pl.Series:
    """With plain digits and a leading minus, and without spaces between thousands."""
    if not cells.str.contains(r"[^0-9.,eE+-]|\d-$").any():
        return cells
    texts = cells.str.strip_chars().str.replace_many(_WIDE).str.replace(r"^\(([\d.,\s]+)\)$|^([\d.,\s]+)-$", "-$1$2")
    texts = (
        texts.str.replace(r"^([-+]) +(\d)", "$1$2").str.replace(r"^(?i:true)$", "1").str.replace(r"^(?i:false)$", "0")
    )
    return texts.str.replace_all(r"[\s'’]", "").zip_with(texts.str.contains(_SPACED).fill_null(False), texts)


def _with_points(table: Table, columns: Mapping[str, pl.Series], files: Mapping[int, File]) -> dict[str, pl.Series]:
    """Respells numbers with a decimal point. Only `1,234` and `1.234` depend on what the rest of their piece shows."""
    text, cells = pl.col("text"), table.cells
    is_open = {mark: text.str.contains(_OPEN[mark]) for mark in ",."}
    shows = {mark: text.str.contains(_DECIMAL[mark]) & ~is_open[mark] for mark in ",."}
    frames = {header: cells.select("_piece", "_line", text=texts) for header, texts in columns.items()}
    signs: dict[int, dict[str, _Signs]] = {}
    for header, frame in frames.items():
        sound = frame.filter(cells[FAULT].is_null()) if FAULT in cells else frame
        counted = sound.group_by("_piece").agg(
            *(sign.sum().alias(f"{n}") for n, sign in enumerate((*shows.values(), *is_open.values()))),
            text.filter(is_open[","] | is_open["."]).first(),
            pl.col("_line").filter(is_open[","] | is_open["."]).first(),
        )
        for piece, *counts in counted.iter_rows():
            signs.setdefault(piece, {})[header] = _Signs(*counts)
    marks = {piece: _decimal_marks(by_header, table, files[piece]) for piece, by_header in signs.items()}
    respelled = {}
    for header, frame in frames.items():
        has_comma = pl.col("_piece").is_in([piece for piece, mark in marks.items() if mark[header] == ","])
        respelled[header] = frame.select(
            pl.when(shows[","] | (has_comma & (is_open[","] | is_open["."])))
            .then(text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
            .when(shows["."] | is_open[","])
            .then(text.str.replace_all(",", "", literal=True))
            .otherwise(text)
        ).to_series()
    return respelled


@dataclass(frozen=True)
class _Signs:
    """Counts of a column's cells in one piece, and the first cell that could be read either way."""

    commas: int
    points: int
    open_commas: int
    open_points: int
    example: str | None
    line: int | None


def _decimal_marks(signs: Mapping[str, _Signs], table: Table, file: File) -> dict[str, str | None]:
    commas, points = sum(s.commas for s in signs.values()), sum(s.points for s in signs.values())
    open_points = sum(s.open_points for s in signs.values())
    # A stray 12,5 must not turn a file full of 1.234 into thousands.
    if commas > points + open_points and table.decimal != ".":
        file.facts.setdefault("decimal", ",")
    is_disputed = commas > 0 and "decimal" not in file.facts and not table.decimal
    in_file = file.facts.get("decimal") or table.decimal or ("." if points > commas else None)
    marks = {}
    for header, sign in signs.items():
        in_column = "." if sign.points > sign.commas else "," if sign.commas > sign.points + sign.open_points else None
        mark = file.source.decimal or in_column or in_file
        if mark is None and not (sign.open_points and (is_disputed or sign.open_commas)):
            mark = ("," if commas else table.likely_decimal) if sign.open_commas else "."
        if mark is None:
            file.refuse(
                UnreadableError(
                    f'line {sign.line}: "{sign.example}" in `{header}` could have a decimal mark or a thousands '
                    "separator.",
                    'Set `decimal: ","` or `decimal: "."` for this source in sensorlake.yaml, then run again.',
                    "decimal",
                    ",.",
                )
            )
        marks[header] = mark
    return marks
