"""A dataset's channels, from the columns of its files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from ..model.units import UNKNOWN, is_label
from ..readers import Column
from ..readers.headers import matching
from ..readers.time_columns import part_of
from ..settings.dataset import RESERVED
from ..settings.quantities import QUANTITIES, contradiction
from ..settings.signal import MONOTONIC_CLOCK
from .directions import Candidate, directions_in, is_angle, is_bearing
from .legends import read_words
from .quantities import Values, checks_for, conversion, implied_unit, kind_of, words_of, written
from .survey import Sample, payload_of
from .yaml_text import Inline, Remarked

# A logger with more empty columns than this exports every channel that it could have, connected or not.
_MOST_EMPTY = 24
_LONGEST_DESCRIPTION = 80
_LABEL = r"\b(id|flag|(serial|station) (number|no))$"


@dataclass
class _Merged:
    """One column, over all the files that have it."""

    column: Column
    values: Values
    headers: list[str]
    # The channel's, which `values` are in.
    unit: str | None
    words: list[str] = field(default_factory=list)

    @property
    def is_text(self) -> bool:
        return self.column.type == "text" and self.values.count > 0 and not self.column.is_compass


def channels_of(samples: Sequence[Sample], cadence: timedelta) -> tuple[dict[str, Remarked], list[str]]:
    """The settings of each channel, and the headers of the columns that were left out."""
    merged, left_out = _merged(samples)
    empty = [key for key, each in merged.items() if not each.values.count and not each.words]
    if _MOST_EMPTY < len(empty) < len(merged):
        left_out += [merged.pop(key).column.header for key in empty]
    is_flux = any(header.startswith("TIMESTAMP_") and header.isupper() for header in samples[0].description.time)
    leaves = Counter(_leaf(each.column).casefold() for each in merged.values())
    named: dict[str, _Merged] = {}
    for each in merged.values():
        name = _name_of(each.column, is_leaf_unique=leaves[_leaf(each.column).casefold()] == 1)
        named[unused(f"{name}_value" if name in RESERVED else name, named)] = each
    numbers = {name: _candidate(name, each, is_flux) for name, each in named.items() if not each.is_text}
    directions = directions_in(numbers)
    channels = {}
    for name, each in named.items():
        options, remark = {"kind": "text"}, ""
        if name in numbers:
            # A direction reads the points of the compass by itself.
            words, remark = read_words(each.column, [] if name in directions else each.words, numbers[name].words)
            options = _channel(name, numbers[name], directions, cadence, words)
        channels[name] = Remarked(Inline(_headers(name, each) | options), remark)
    return channels, [header for header in dict.fromkeys(left_out) if header.casefold() not in merged]


def readings_of(sample: Sample) -> list[tuple[Column, Values]]:
    """The columns that deserve a channel: no counts of rows, further times, flags of the file's own, or labels."""
    payload = {column.header for column in payload_of([column for column, _ in sample.columns])}
    parts = {column.header: part_of(column.header) for column, _ in sample.columns}
    calendar = {"year", "month", "day", "doy", "hour"} if "year" in parts.values() else set()
    # InfluxDB names its query, and numbers its series.
    payload -= {"result", "table"} if {"result", "table"} <= parts.keys() else set()
    return [
        (column, values)
        for column, values in sample.columns
        if column.header in payload
        and not (column.is_index or column.type == "time" or values.is_clock or " since " in (column.unit or ""))
        and not column.header.lower().startswith("qc_")
        and parts[column.header] not in calendar
        and (values.varies or not re.search(_LABEL, words_of(column.name)))
        and column.header not in sample.options.get("columns", ())
        and (values.count or not re.fullmatch(r"column[ _]\d+", column.header))
        and (column.type == "number" or values.varies or not values.count or is_bearing(column))
        and column.header not in ({"measurement", "series"} if "tags" in sample.description.meta else ())
    ]


def _merged(samples: Sequence[Sample]) -> tuple[dict[str, _Merged], list[str]]:
    merged, left_out = dict[str, _Merged](), []
    for sample in samples:
        readings = readings_of(sample) or [pair for pair in sample.columns if pair[0].type != "time"]
        taken = {column.header for column, _ in readings}
        left_out += [column.header for column, _ in sample.columns if column.header not in taken]
        for column, values in readings:
            each = merged.setdefault(column.name.casefold(), _Merged(column, Values(), [], None))
            each.column = each.column if each.values.count and not (each.is_text and column.is_compass) else column
            each.words += [word for word in column.words if word not in each.words]
            each.unit = each.unit or (column.unit and written(column.unit, words_of(column.name)))
            change = conversion(column.unit, each.unit) if column.unit and each.unit else None
            each.values |= values.converted(*change) if change else values
            if (header := _shortest(column, sample)) not in each.headers:
                each.headers.append(header)
    return merged, left_out


def _shortest(column: Column, sample: Sample) -> str:
    """The bare name, if it means this header and no other: without a unit or serial number, more files match."""
    headers = (*sample.description.time, *(other.header for other in sample.description.columns))
    return column.name if matching(column.name, headers) == [column.header] else column.header


def _candidate(name: str, each: _Merged, is_flux: bool) -> Candidate:
    column, values = each.column, each.values
    words = words_of(_leaf(column) if _leaf(column)[0].isalpha() else name)
    return Candidate(column, words, each.unit or implied_unit(_leaf(column), values, is_flux=is_flux), values)


def _channel(
    name: str, each: Candidate, directions: Mapping[str, str | None], cadence: timedelta, numbers: dict[str, int]
) -> dict[str, Any]:
    column, words, unit, values = each.column, each.words, each.unit, each.values
    if name == MONOTONIC_CLOCK:
        return {"unit": "s" if unit == UNKNOWN else unit}
    channel: dict[str, Any]
    if name in directions:
        kind, unit = "direction", unit if is_label(unit) and is_angle(unit) else "degree"
        # A logger gives all the parts of a wind vector the unit of its speed.
        source_unit = "degree" if column.unit and not is_angle(each.unit) else None
        channel = {"unit": unit, "source_unit": source_unit, "kind": kind, "speed": directions[name]}
        values = values.converted(*conversion(each.unit, unit) or (1.0, 0.0))
    else:
        kind = kind_of(column, words, unit, values, cadence)
        channel = {"unit": unit, "kind": kind if kind != "scalar" else None}
    if contradiction(name, unit):
        channel["quantity"] = next(quantity for quantity, usual in QUANTITIES.items() if unit in usual)
    channel["words"] = numbers
    if column.description and slug(column.description) != name:
        channel["desc"] = " ".join(column.description.split())[:_LONGEST_DESCRIPTION]
    channel["checks"] = checks_for(words, unit, kind, values)
    return {key: value for key, value in channel.items() if value}


def _headers(name: str, each: _Merged) -> dict[str, Any]:
    is_own_name = all(re.sub("[ -]", "_", header.casefold()) == name for header in each.headers)
    return {} if is_own_name else {"from": each.headers}


def _leaf(column: Column) -> str:
    """The last key of a dotted path. `pm2.5` is no path, and `value` says too little."""
    path, _, last = column.name.rpartition(".")
    if path and last == "value":
        return path.rpartition(".")[2] or last
    return last if path and re.fullmatch(r"[A-Za-z]\w*", last) and " " not in path else column.name or "column"


def _name_of(column: Column, *, is_leaf_unique: bool) -> str:
    name = _leaf(column) if is_leaf_unique else column.name
    if column.description and name[:1].isdigit():
        name = re.split(r",(?! water| air)|\(", column.description)[0]
    if name[:1].islower() and not re.search(r"[\W_]", name):
        name = words_of(name)
    name = slug(name.replace("%", "_pct"), keeps_letters=True).replace("_qc", "qc") or "value"
    return name if name[0].isalpha() else f"ch_{name}"


def slug(text: str, *, keeps_letters: bool = False) -> str:
    """Lower-case ASCII words joined by underscores. `keeps_letters` spares the scripts that ASCII can't spell."""
    text = text.lower().replace("ß", "ss").replace("µ", "u")
    plain = "".join(sign for sign in unicodedata.normalize("NFKD", text) if not unicodedata.combining(sign))
    words = re.findall(r"[^\W_]+" if keeps_letters else "[a-z0-9]+", unicodedata.normalize("NFC", plain).lower())
    return "_".join(words)[:80].rstrip("_")


def unused(name: str, taken: Collection[str]) -> str:
    options: Iterable[str] = (name if n == 1 else f"{name}_{n}" for n in range(1, len(taken) + 2))
    return next(option for option in options if option not in taken)
