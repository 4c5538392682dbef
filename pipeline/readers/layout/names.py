"""The names of the columns, where a head spreads them over several rows."""

from collections.abc import Sequence

from ..headers import label
from ..numbers import is_number
from .alignment import spans_of, words_over
from .fields import DELIMITERS, split, trimmed
from .head_lines import Names
from .layout import is_toa5, is_unit_row

_ROWS_ABOVE = 3


def true_names(
    lines: Sequence[str], separator: str, names: Names, time_at: Sequence[int], rows: dict[str, list[str]]
) -> tuple[int, list[str]]:
    """The row that names the time may not be the one that best names the rest.

    Gives the first line of the names, and amends `rows`: `short names` are those without the upper row's part.
    """
    cells = names.cells
    if "units" not in rows and names.at >= 2:
        first, units = (split(lines[names.at - n], separator) for n in (2, 1))
        if len(first) == len(units) == len(cells) and all(first) and is_unit_row(units[max(time_at) + 1 :]):
            # Names for programs, then units, then names for people.
            rows |= {"units": ["" if n in time_at else unit for n, unit in enumerate(units)], "descriptions": cells}
            return names.at - 2, [cells[n] if n in time_at else name for n, name in enumerate(first)]
    if "property:" in rows and all(map(is_number, cells[max(time_at) + 1 :])):
        return names.at, _of_numbered(cells, rows)
    if "descriptions" in rows and (not all(cells[1 : len(trimmed(rows["descriptions"]))]) or _repeats(cells)):
        # Group names over some columns, with each column's own name beneath.
        below = _padded(rows.pop("descriptions"), len(cells))
        rows["short names"] = own = [lower or name for lower, name in zip(below, cells, strict=True)]
        groups = [name if lower else "" for lower, name in zip(below, cells, strict=True)]
        return names.at, (_joined(groups, own, time_at) if _repeats(own) else None) or own
    return _with_row_above(lines, separator, names, time_at, rows)


def _with_row_above(
    lines: Sequence[str], separator: str, names: Names, time_at: Sequence[int], rows: dict[str, list[str]]
) -> tuple[int, list[str]]:
    """A row above is part of the names if it tells equal ones apart, or if they are single words that it completes."""
    cells = names.cells
    for at in range(names.at - 1, max(names.at - _ROWS_ABOVE, 0) - 1, -1):
        if separator in DELIMITERS:
            upper = split(lines[at], separator)
        else:
            upper = words_over(lines[at], spans_of(lines[names.at], cells))
        said = [cell for n, cell in enumerate(upper) if cell and n not in time_at]
        if len(said) < 2 or len(trimmed(upper)) > len(cells) or is_toa5(lines[at]):
            break
        upper = _padded(upper, len(cells))
        is_wrapped = at == names.at - 1 and not (upper[0] or any(upper[n] for n in time_at))
        if is_wrapped and is_unit_row(said):
            rows.setdefault("units", upper)
            return at, cells
        is_wrapped &= not any(map(is_number, said)) and all(
            label(cell).name == cell and " " not in cell for cell in cells
        )
        if (is_wrapped or _repeats(cells)) and (joined := _joined(upper, cells, time_at, is_wrapped=is_wrapped)):
            rows["short names"] = cells
            return at, joined
    return names.at, cells


def _joined(
    upper: list[str], lower: list[str], time_at: Sequence[int], *, is_wrapped: bool = False
) -> list[str] | None:
    """None if names still repeat, unless wrapped. A group's name may stand over just the first of its columns."""
    upper = ["" if n in time_at else cell for n, cell in enumerate(upper)]
    filled = list(upper)
    for n in range(1, len(filled)):
        filled[n] = filled[n] or ("" if n in time_at else filled[n - 1])
    ways = [[_under(group, name) for group, name in zip(groups, lower, strict=True)] for groups in (upper, filled)]
    return next((way for way in ways if not _repeats(way)), ways[0] if is_wrapped else None)


def _under(group: str, name: str) -> str:
    found = label(name)
    if group and found.unit and name.startswith(found.unit):
        name = f"{found.name} [{found.unit}]"
    return f"{group} {name}".strip() if name else ""


def _of_numbered(cells: list[str], rows: dict[str, list[str]]) -> list[str]:
    """Channels that have only a number, with rows beneath for their property and serial number."""
    properties, serials = (_padded(rows.get(key, []), len(cells)) for key in ("property:", "s/n:"))
    return [
        (f"{name} (S/N: {serial})" if serial else name) if name and is_number(cell) else cell
        for cell, name, serial in zip(cells, properties, serials, strict=True)
    ]


def _repeats(cells: Sequence[str]) -> bool:
    said = [cell for cell in cells if cell]
    return len(set(said)) < len(said)


def _padded(cells: list[str], length: int) -> list[str]:
    return (cells + [""] * length)[:length]
