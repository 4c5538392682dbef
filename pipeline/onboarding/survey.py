"""Looking at files, and keeping of each table only what the settings need."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from ..model.errors import UnreadableError, UsageError
from ..model.time import HOUR_US
from ..readers import Column, Description, describe, framing
from ..settings import FILE_NAME, Source
from ..store.base import LAKE_FOLDERS
from .cadence import steps_of
from .headerless import guesses
from .legends import markers_in, traces_in
from .quantities import Values, values_of

_WHOLE_BYTES, _SLICE_BYTES, _N_SLICES = 2**25, 2**21, 8
_KEPT_ROWS = 2_000
_LEAP = 5 * 365 * 24 * HOUR_US
_COUNTERS = {"fcnt", "f_cnt", "fcntup", "frame_counter", "framecounter", "seqnumber", "seq"}


@dataclass(frozen=True)
class Sample:
    """One table of one file."""

    path: Path
    # Without its rows.
    description: Description
    # The settings of a source that it needs, but for `path`, `table` and a sid that the file doesn't give.
    options: dict[str, Any]
    columns: list[tuple[Column, Values]]
    # The first and last time, in nanoseconds since 1970.
    first: int
    last: int
    # The first rows of each device: `sid` (null unless a column gives it), `ts`, and a `mark` of the values.
    rows: pl.DataFrame
    # Between readings, from all through the file.
    steps: pl.DataFrame
    has_sid: bool
    doubt: str | None

    @property
    def table(self) -> str | None:
        return self.description.meta.get("table") or None


def files_in(given: Iterable[str | Path]) -> tuple[list[Path], list[Path]]:
    """The files that these files, folders and globs stand for, and the folders among them."""
    files, folders = list[Path](), list[Path]()
    for name in given:
        text = os.path.expanduser(name)
        if "://" in text:
            raise UsageError(f"{name}: `init` reads local files. Start from a copy, then put this address in `path`.")
        if not (matches := [text] if os.path.exists(text) else sorted(glob.glob(text, recursive=True))):
            raise UsageError(f"{name}: no such file or folder. Check the path.")
        for path in (Path(os.path.abspath(match)) for match in matches):
            folders += [path] if path.is_dir() else []
            files += _under(path) if path.is_dir() else [path]
    return [path for path in dict.fromkeys(files) if not path.name.endswith(".manifest.json")], folders


def _under(folder: Path) -> Iterator[Path]:
    for parent, inner, names in os.walk(folder):
        own = {"lake", *LAKE_FOLDERS} if FILE_NAME in names else set()
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in own)
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith(".") and name != FILE_NAME)
        yield from (path for path in paths if path.is_file())


def look_at(path: Path, options: dict[str, Any]) -> list[Sample]:
    """`options` are what the user has said of all files. Raises UnreadableError for one that holds no readings."""
    try:
        data = _bytes_of(path)
    except OSError as error:
        raise UnreadableError(f"{path}: can't be opened: {error.strerror or error}.") from None
    samples, (descriptions, guess) = [], _described(path, data, options)
    for description in descriptions:
        needs = guess | _needs(description, options)
        if counter := _repeating_counter(description):
            needs["counter"] = counter
            again = Source(path=str(path), table=description.meta.get("table"), counter=counter, **options | guess)
            description = describe(str(path), data, again)[0]
        if description.rows["ts"].count():
            samples.append(_sample(path, description, needs))
    if not samples:
        raise UnreadableError(f"{path}: it holds no readings.")
    return samples


def _described(path: Path, data: bytes, options: dict[str, Any]) -> tuple[list[Description], dict[str, Any]]:
    """The tables, and the settings that had to be guessed, as for a file without a header."""
    try:
        return describe(str(path), data, Source(path=str(path), **options)), {}
    except UnreadableError as error:
        problem = error
    if problem.setting == "records":
        chosen = {"records": problem.choices[0]}
        return describe(str(path), data, Source(path=str(path), **options | chosen)), chosen
    for guess in guesses(data) if problem.setting == "columns" else ():
        try:
            found = describe(str(path), data, Source(path=str(path), **options | guess))
        except UnreadableError as error:
            problem = error if error.setting == "date_order" else problem
            continue
        if found and _is_series(found[0]):
            return found, guess
    raise problem


def _is_series(description: Description) -> bool:
    """A wrong guess at the time gives times that fail, repeat or jump about."""
    times = description.rows["ts"]
    if description.sid:
        times = times.filter(description.rows[description.sid] == description.rows[description.sid][0])
    n_onward = max((times > times.shift()).sum(), (times < times.shift()).sum())
    return 10 * description.n_rejected <= description.rows.height + 10 and n_onward >= 0.9 * (len(times) - 1)


def _bytes_of(path: Path) -> bytes:
    """A large file of lines is known well enough by its start, its end and some slices between."""
    size = path.stat().st_size
    with open(path, "rb") as file:
        start = file.read(_SLICE_BYTES)
        if size <= _WHOLE_BYTES or framing(start[: 2**16]).line_end != b"\n":
            return start + file.read()
        parts = [start[: start.rfind(b"\n") + 1]]
        for number in range(1, _N_SLICES + 1):
            file.seek((size - _SLICE_BYTES) * number // _N_SLICES)
            part = file.read(_SLICE_BYTES)
            parts.append(part[part.find(b"\n") + 1 : part.rfind(b"\n") + 1])
    return b"".join(parts)


def _needs(description: Description, options: dict[str, Any]) -> dict[str, Any]:
    needs: dict[str, Any] = {"time": list(description.time), "date_order": description.date_order}
    if options.get("date_order") == "ymd":
        needs["date_order"] = description.date_order or "ymd"
    needs["timezone"] = None if description.zone_is_stated else options.get("timezone")
    return {key: value for key, value in needs.items() if value}


def _repeating_counter(description: Description) -> str | None:
    """A frame counter that repeats, and only ever with the same readings."""
    rows, device = description.rows, pl.col(description.sid) if description.sid else pl.lit(0)
    readings = [c.name for c in payload_of(description.columns) if c.type == "number"]
    for column in description.columns:
        if column.header.rpartition(".")[2].lower() in _COUNTERS and readings:
            is_repeat = pl.col(column.name) == pl.col(column.name).shift()
            is_same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(name).shift()) for name in readings)
            repeats = rows.select(is_repeat=is_repeat.over(device), is_same=is_same.over(device)).filter("is_repeat")
            if repeats.height and repeats["is_same"].all():
                return column.header
    return None


def payload_of(columns: list[Column]) -> list[Column]:
    """What a device measured, without what the network added to its message."""
    envelopes = {"object", "objectjson", "decoded", "decoded_payload", "payload", "payload_fields"}
    inside = [c for c in columns if envelopes & set(c.header.lower().split(".")[:-1]) and "._" not in c.header]
    return inside or columns


def _first_plausible(micros: pl.Series) -> int:
    """A clock that was reset writes a few rows in 1970 or 2000. They are rejected, and don't start the lake there."""
    leaps = (micros[: len(micros) // 10 + 1].diff() > _LEAP).arg_true()
    return int(micros[leaps[-1] if len(leaps) else 0])


def _codes(column: Column) -> list[str]:
    return [*markers_in(column), *traces_in(column)]


def _sample(path: Path, description: Description, needs: dict[str, Any]) -> Sample:
    rows = description.rows.drop_nulls("ts")
    sid = description.sid if description.sid and not description.meta.get("station") else None
    if sid and "tags" in description.meta and rows["series"].n_unique() > rows[sid].n_unique():
        # In line protocol, further tags may tell apart readings that would overwrite each other.
        sid = "series" if rows.select(sid, "ts", "measurement").is_duplicated().any() else sid
    headers = {column.name: column.header for column in description.columns}
    if sid:
        needs["sid"] = {"column": headers.get(sid, sid)}
    rows = rows.with_columns(_sid=pl.col(sid).cast(pl.String) if sid else pl.lit(None, pl.String)).sort("_sid", "ts")
    columns = [column for column in description.columns if column.name != sid and column.name in rows.columns]
    numbers = sorted(column.name for column in payload_of(columns) if column.type == "number" and not column.is_index)
    kept = rows.filter(pl.int_range(pl.len()).over("_sid") < max(20, _KEPT_ROWS // rows["_sid"].n_unique()))
    times = rows["ts"].dt.epoch("us")
    steps = steps_of(rows.select(sid="_sid", ts=pl.col("ts").dt.epoch("ns")), _KEPT_ROWS)
    if markers := {column.header: found for column in columns if (found := markers_in(column))}:
        needs["missing_in"] = markers
    return Sample(
        path,
        replace(description, rows=pl.DataFrame(), rejected=pl.DataFrame(), preamble=""),
        needs,
        [(column, values_of(rows[column.name], rows["_sid"], times, _codes(column))) for column in columns],
        first=1000 * _first_plausible(times.sort()),
        last=1000 * times.sort()[-1],
        rows=kept.select(sid="_sid", ts=pl.col("ts").dt.epoch("ns"), mark=pl.struct(numbers or "ts").hash()),
        steps=steps,
        has_sid=bool(sid or description.meta.get("station") or description.meta.get("serial")),
        doubt=description.doubt if sid == description.sid or sid is None else None,
    )
