"""Nested records as flat columns of text, named by dotted path."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import polars as pl

from ...model.errors import UnreadableError
from ..cells import sparse
from ..limits import LIST_ITEMS, NESTING, check_name, check_table, too_deep

Record = dict[Any, Any]
_PLAIN = {str, type(None)}


def flattened(records: Sequence[Record]) -> pl.DataFrame:
    """A row per record. `{"a": {"b": [7]}}` has the column `a.b.0`. True and false are 1 and 0."""
    if not records:
        return pl.DataFrame()
    columns: dict[str, pl.Series] = {}
    for path, rows, cells in _leaves("", range(len(records)), records, 0):
        check_table(len(records), len(columns) + 1)
        column = pl.Series(cells, dtype=pl.String)
        if len(rows) < len(records):
            column = sparse(path, len(records), rows, column)
        if path in columns:
            if (columns[path].is_not_null() & column.is_not_null()).any():
                raise UnreadableError(f"a record gives `{path}` twice, as a key and as a path. Rename one of them.")
            column = column.fill_null(columns[path])
        columns[path] = column
    return pl.DataFrame(columns or {"_": pl.repeat(None, len(records), dtype=pl.String, eager=True)})


def _leaves(
    path: str, rows: Sequence[int], values: Sequence[Any], depth: int
) -> Iterator[tuple[str, Sequence[int], Sequence[Any]]]:
    """Takes apart the values that these rows have at one path."""
    if depth > NESTING:
        raise too_deep()
    check_name(path)
    types = set(map(type, values))
    if types <= _PLAIN:
        yield path, rows, values
        return
    if types != {dict}:
        opens = [type(value) is dict or (type(value) is list and len(value) <= LIST_ITEMS) for value in values]
        if plain := [at for at, is_open in enumerate(opens) if not is_open and values[at] is not None]:
            yield path, [rows[at] for at in plain], [as_text(values[at]) for at in plain]
        rows = [row for row, is_open in zip(rows, opens, strict=True) if is_open]
        values = [_keyed(value) for value, is_open in zip(values, opens, strict=True) if is_open]
    for key, (inner_rows, inner) in _by_key(rows, values).items():
        name = key.decode("utf-8", "replace") if isinstance(key, bytes) else str(key) or "_"
        yield from _leaves(f"{path}.{name}" if depth else name, inner_rows, inner, depth + 1)


def _by_key(rows: Sequence[int], records: Sequence[Record]) -> dict[Any, tuple[Sequence[int], Sequence[Any]]]:
    keys = dict.fromkeys(chain.from_iterable(records))
    if len(keys) * len(records) <= 4 * sum(map(len, records)):
        return {key: (rows, [record.get(key) for record in records]) for key in keys}
    # Records that share few keys are gone through once, not once for each key.
    found: dict[Any, tuple[list[int], list[Any]]] = {key: ([], []) for key in keys}
    for row, record in zip(rows, records, strict=True):
        for key, value in record.items():
            found[key][0].append(row)
            found[key][1].append(value)
    return dict(found)


def _keyed(value: Record | list[Any]) -> Record:
    return value if isinstance(value, dict) else dict(enumerate(value))


def as_text(value: Any) -> str | None:
    """One value as a cell. A float is spelled so that it reads back exactly."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list | dict):
        try:
            return json.dumps(value, default=str, skipkeys=True, separators=(",", ":"))
        except RecursionError:
            raise too_deep() from None
    return str(value)


def nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(NESTING + 1):
        nested = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        level = list(chain.from_iterable(nested))
        if not level:
            return False
    return True
