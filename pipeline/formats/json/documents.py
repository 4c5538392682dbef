"""Finding the records in a parsed JSON or msgpack document."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ...model.errors import UnreadableError
from ..cells import numbered, stacked
from ..limits import CELL_BYTES, NESTING, check_growth
from ..table import Table
from . import agencies, senml
from .nesting import Record, as_text, flattened

NO_RECORD = "this is a bare value, not a record with named fields"
_BATCH = 20_000
_BATCH_KEYS = {"data", "records", "readings", "measurements", "observations", "samples", "values", "results", "items"}
_TIME_KEYS = {"time", "times", "timestamp", "timestamps", "ts", "t", "date", "datetime", "dt"}


def is_whole(document: Any) -> bool:
    """Whether this is a table in itself, rather than one record of many."""
    if not isinstance(document, dict):
        return isinstance(document, list)
    is_agencys = agencies.is_usgs(document) or agencies.is_usgs_features(document) or agencies.is_erddap(document)
    return is_agencys or bool(_lists_in(document))


def _lists_in(document: Record) -> list[tuple[Any, ...]]:
    try:
        return [keys for keys, _ in _series(document, (), anything=False)]
    except UnreadableError:
        return [()]


def table_of_documents(
    documents: list[tuple[int, Any]], format: str, path: str | None, *, has_lines: bool = True
) -> Table:
    """Each comes with its number. Where that is no line, the records are counted instead."""
    if len(documents) == 1:
        return _table_of(documents[0][1], format, path)
    if all(senml.is_pack(document) for _, document in documents):
        return senml.decode(documents)
    records = [(line, record) for line, document in documents for record in records_in_message(document, path)]
    return _table_of_records(records if has_lines else [(n, each) for n, (_, each) in enumerate(records, 1)], format)


def _table_of(document: Any, format: str, path: str | None) -> Table:
    """`path` names the list of records. Without it, the document's shape decides."""
    if path is None:
        if agencies.is_usgs(document):
            return agencies.usgs(document)
        if agencies.is_usgs_features(document):
            return agencies.usgs_features(document)
        if agencies.is_erddap(document):
            return agencies.erddap(document)
        if senml.is_pack(document):
            return senml.decode([(None, document)])
    records = records_of(document, path)
    if records and all(isinstance(record, list) for record in records) and _is_header(records[0]):
        return agencies.rows_under(records[0], records[1:], format)
    table = _table_of_records(list(enumerate(records, 1)), format)
    table.units = _units_beside(table)
    return table


def _units_beside(table: Table) -> dict[str, str]:
    """Units that the document gives once for all records, as in `"units": {"temp": "degC"}`."""
    named = {header: header.partition(".") for header in table.headers}
    return {
        name: table.cells[header].drop_nulls()[0]
        for header, (group, _, name) in named.items()
        if group.endswith("units") and name in named and table.cells[header].drop_nulls().n_unique() == 1
    }


def records_in_message(message: Any, path: str | None) -> list[Any]:
    """One of many messages is a record, unless it wraps a batch: it has no time of its own, or its list says so."""
    if path is None and isinstance(message, dict) and _has_time(message, 2):
        names = {str(keys[-1]).lower() for keys in _lists_in(message) if keys}
        if not names & _BATCH_KEYS:
            return [message]
    return records_of(message, path)


def _table_of_records(records: list[tuple[int, Any]], format: str) -> Table:
    good = [(line, record) for line, record in records if isinstance(record, dict)]
    faults = [(line, as_text(value) or "", NO_RECORD) for line, value in records if not isinstance(value, dict)]
    batches = (good[at : at + _BATCH] for at in range(0, len(good), _BATCH))
    frame = stacked(flattened([record for _, record in batch]) for batch in batches)
    return Table(numbered(frame, [line for line, _ in good], faults), format=format)


def records_of(document: Any, path: str | None) -> list[Any]:
    """The records, each with the plain values that surround their list, such as the device's name."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    found = dict(_series(document, (), anything=path is not None))
    if path is not None:
        found = {keys: records for keys, records in found.items() if ".".join(map(str, keys)) == path}
        if not found:
            raise UnreadableError(f"it has no list of records at `{path}`. Mend `records` in sensorlake.yaml.")
    elif len(found) > 1:
        names = [".".join(map(str, keys)) for keys in found]
        raise UnreadableError(
            f"it holds several lists of records: {', '.join(names[:10])}.",
            f"Set `records: {names[0]}`, or another, for this source in sensorlake.yaml, then run again.",
            "records",
            names,
        )
    if not found:
        return [document]
    ((keys, records),) = found.items()
    around = _surroundings(document, keys)
    if records and isinstance(records[0], dict) and _has_time(records[0], 2):
        # A time around records that have their own is that of the export.
        around = {key: value for key, value in around.items() if not is_time_key(str(key))}
    check_growth(len(records) * (len(as_text(around) or "") + len(around) * CELL_BYTES))
    return [around | record if isinstance(record, dict) else record for record in records]


def _series(node: Record, keys: tuple[Any, ...], *, anything: bool) -> Iterator[tuple[tuple[Any, ...], list[Any]]]:
    """The lists of records under a node. Unless `anything` will do, only those whose records have a time."""
    if columns := _columns(node):
        yield keys, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return
    for key, value in node.items():
        if isinstance(value, dict) and len(keys) < NESTING:
            yield from _series(value, (*keys, key), anything=anything)
        elif isinstance(value, list) and (anything or _is_series(key, value)):
            yield (*keys, key), value


def _is_series(key: Any, values: list[Any]) -> bool:
    """Whether these are readings in time. The gateways that heard one message have times too, but are not."""
    if str(key).lower() in {"rx_metadata", "rxinfo", "hotspots", "gateways", "gws"} or not values:
        return False
    return isinstance(values[0], dict) and _has_time(values[0], 2)


def _has_time(record: Record, depth: int) -> bool:
    return any(
        (depth and _has_time(value, depth - 1))
        if isinstance(value, dict)
        else not isinstance(value, list) and is_time_key(str(key))
        for key, value in record.items()
    )


@lru_cache(2**12)
def is_time_key(key: str) -> bool:
    word = key.lower().strip("_@")
    if "zone" in word:
        return False
    return word in _TIME_KEYS or word.endswith(("_at", "time", "_date", "_ts")) or word.startswith(("time", "date"))


def _columns(node: Record) -> dict[Any, list[Any]]:
    """The lists of a node that gives a table column by column, one of them the times."""
    lists = {key: value for key, value in node.items() if isinstance(value, list)}
    times = next((value for key, value in lists.items() if str(key).lower() in _TIME_KEYS), None)
    if not times or len(lists) < 2 or isinstance(times[0], dict | list):
        return {}
    if uneven := [key for key, value in lists.items() if len(value) != len(times)]:
        raise UnreadableError(
            f"it gives {len(times)} times but {len(lists[uneven[0]])} values of `{uneven[0]}`. Export it again."
        )
    return lists


def _surroundings(node: Record, keys: tuple[Any, ...]) -> Record:
    """All but the lists on the way to the records."""
    around = {key: value for key, value in node.items() if not isinstance(value, list) and key not in keys[:1]}
    return around | _surroundings(node[keys[0]], keys[1:]) if keys and isinstance(node[keys[0]], dict) else around


def _is_header(row: list[Any]) -> bool:
    return any(isinstance(name, str) and is_time_key(name) for name in row)
