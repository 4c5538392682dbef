"""From the cells that feed each channel to its values, their units, and the text of those that can't be read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ...formats.table import Table
from ...model.units import unit_column
from ...settings import Channel
from ..file import File
from ..numbers import markers, read_numbers, read_text
from .channels import as_made
from .row_units import split_units
from .words import codes_in, codes_of, with_words, without_words

# Before a channel's name: the column with the text of its unreadable cells.
UNREADABLE_IN = "_unreadable "


@dataclass(frozen=True)
class Cells:
    """What feeds a channel. It goes by these `names`: its header, and then a long table's variables."""

    cells: pl.Series
    names: Sequence[str]
    # What another column says of each one's unit.
    units: pl.Series | None


def read_values(
    table: Table, sources: Mapping[str, Cells], channels: Mapping[str, Channel], files: Mapping[int, File]
) -> list[pl.Series]:
    """A column per channel, one more where it has unreadable cells, and one more where rows state their unit."""
    source, columns = next(iter(files.values())).source, list[pl.Series]()
    bare, wanted, figures = {}, {}, []
    for name, own in sources.items():
        channel, header = channels[name], own.names[0]
        missing = markers(table, own.names, source, is_text=channel.kind == "text")
        if channel.kind == "text":
            columns.append(read_text(own.cells, missing).alias(name))
            continue
        # Two channels may read one column, each with its own words.
        key = f"{header} of {name}" if header in wanted or len(own.names) > 1 else header
        bare[name] = key, *split_units(own.cells, table.cell_units.get(header), channel)
        wanted[key] = replace(missing, numbers=missing.numbers - codes_of(channel).keys())
        figures.append(without_words(bare[name][1], channel).alias(key))
    numbers = read_numbers(replace(table, cells=table.cells.with_columns(figures)), wanted, files)
    for name, (key, cells, after) in bare.items():
        (values, unreadable), own = numbers[key], sources[name]
        _doubt_codes(table, own.names[0], values, name, channels[name], files)
        columns.append(values := with_words(values, cells, channels[name]).alias(name))
        is_filled = values.is_not_null()
        if unreadable is not None:
            as_written = own.cells.cast(pl.String).str.strip_chars()
            columns.append(as_written.set(unreadable.is_null(), None).alias(UNREADABLE_IN + name))
            is_filled |= unreadable.is_not_null()
        columns += _units(table, own, after, is_filled, name)
    return columns


def _units(table: Table, own: Cells, after: pl.Series | None, is_filled: pl.Series, name: str) -> Iterator[pl.Series]:
    if stated := [units for units in (after, own.units) if units is not None]:
        units = pl.select(pl.when(is_filled).then(pl.coalesce(stated))).to_series()
        made = {unit: as_made(unit, table, own.names[-1]) for unit in units.drop_nulls().unique()}
        yield units.replace(made).alias(unit_column(name))


def _doubt_codes(
    table: Table, header: str, values: pl.Series, name: str, channel: Channel, files: Mapping[int, File]
) -> None:
    """A number that the legend gives to a trace, or to a wind without a direction, is no measure."""
    for code, meaning in codes_in(table.descriptions.get(header)).items():
        is_no_measure = meaning.startswith("<") or (re.match("var|verander", meaning) and channel.kind != "direction")
        if is_no_measure and float(code) not in codes_of(channel):
            for piece in table.cells["_piece"].filter(values == float(code)).unique():
                files[piece].doubt(
                    f"Its legend says that {code} in `{header}` means {meaning}, but channel `{name}` takes that for "
                    f"a measure. Give it a number, or null, as in `words: {{{code}: null}}`, then `reread` it."
                )
