"""Finding a file's columns, and holding them against a contract. Every row is read."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..files.inputs import format_of, tables_in
from ..files.records import Shape, shape_of
from ..files.table import FileTable
from ..generations.checksums import Json
from .declaration import Column, Contract

_FORMATS = {"ndjson": "jsonl", "json": "jsonl", "pq": "parquet"}
_FORMATS |= {format: format for format in ("parquet", "csv", "tsv", "psv", "jsonl", "xlsx")}
# The type of a column without values, which meets any contract that lets it be empty.
_UNKNOWN = "null"


def contract_format(name: str) -> str | None:
    return _FORMATS.get(format_of(name.lower().removesuffix(".gz")))


def derive_contract(path: Path, format: str, memory: int) -> Json | None:
    """The contract that a file meets, as it is written in the registry; none if it has no columns."""
    found = {
        sheet: [column.model_dump() for column in columns]
        for sheet, (columns, _) in _observe(path, format, memory).items()
    }
    if not any(found.values()):
        return None
    contract: Json = {"format": format, "mode": "minimum" if format == "jsonl" else "exact"}
    contract |= {"sheets": found} if format == "xlsx" else {"fields": found[""]}
    return contract | {"fingerprint": Contract(**contract, fingerprint="0" * 64).due_fingerprint}


def breaches(path: Path, contract: Contract, memory: int) -> Iterator[str]:
    """How a file departs from a contract."""
    found, wanted = _observe(path, contract.format, memory), contract.sheets or {"": contract.fields}
    if contract.mode == "exact":
        yield from (f"the sheet `{sheet}` is not in the contract" for sheet in found if sheet not in wanted)
    for sheet, columns in wanted.items():
        if sheet not in found:
            yield f"the sheet `{sheet}` is missing"
            continue
        place = f"in the sheet `{sheet}`, " if sheet else ""
        yield from (place + breach for breach in _column_breaches(contract, columns, *found[sheet]))


def _column_breaches(
    contract: Contract, wanted: tuple[Column, ...], columns: list[Column], nested: list[Column]
) -> Iterator[str]:
    found = {column.name: column for column in (*nested, *columns)}
    for column in wanted:
        if (actual := found.get(column.name)) is None:
            yield f"the column `{column.name}` is missing"
        elif not _holds(contract.format, column.type, actual.type):
            yield f"`{column.name}` is {actual.type}, not {column.type}"
        elif actual.nullable and not column.nullable:
            yield f"`{column.name}` has missing values"
    if contract.mode == "exact":
        names, agreed = [column.name for column in columns], [column.name for column in wanted]
        yield from (f"the column `{name}` is not in the contract" for name in names if name not in agreed)
        if names != agreed and sorted(names) == sorted(agreed) and contract.format != "jsonl":
            yield f"the columns come in another order: {', '.join(names)}"


def _holds(format: str, wanted: str, actual: str) -> bool:
    """Only Parquet states its types. Elsewhere whole numbers may be floats, and any delimited cell is text."""
    if wanted == actual or format == "parquet":
        return wanted == actual
    is_text = wanted == "string" and format in {"csv", "tsv", "psv"}
    return is_text or actual == _UNKNOWN or (wanted, actual) == ("float64", "int64")


def _observe(path: Path, format: str, memory: int) -> dict[str, tuple[list[Column], list[Column]]]:
    """By sheet: the columns, and the fields nested in them."""
    if format != "jsonl":
        return {sheet: (_columns(table, format), []) for sheet, table in tables_in(path, format, memory).items()}
    shape = shape_of(path, "json", memory)
    columns = [_field(key, each, shape.n_present) for key, each in shape.fields.items()]
    return {"": (columns, [field for key, each in shape.fields.items() for field in _nested(key, each, shape)])}


def _columns(table: FileTable, format: str) -> list[Column]:
    nulls: Counter[str] = Counter()
    for rows in table.batches():
        nulls.update({column.name: column.null_count() for column in rows})
    return [
        Column(
            name=name,
            type=_UNKNOWN if nulls[name] == table.n_rows and format != "parquet" else _spell(dtype),
            nullable=nulls[name] > 0,
        )
        for name, dtype in table.schema.items()
    ]


def _nested(path: str, shape: Shape, whole: Shape) -> Iterator[Column]:
    for key, inner in shape.fields.items():
        yield _field(f"{path}.{key}", inner, whole.n_present)
        yield from _nested(f"{path}.{key}", inner, whole)


def _field(name: str, shape: Shape, n_records: int) -> Column:
    if shape.kinds in ({dict}, {list}, set()):
        spelled = "object" if dict in shape.kinds else "array" if shape.kinds else _UNKNOWN
    else:
        spelled = "mixed" if shape.dtype is None else _spell(shape.dtype)
    return Column(name=name, type=spelled, nullable=shape.n_present < n_records)


def _spell(dtype: object) -> str:
    """Fingerprints rest on these names, so those with parameters don't follow how polars prints them."""
    match dtype:
        case pl.Datetime():
            return f"timestamp[{dtype.time_unit}{f', {dtype.time_zone}' if dtype.time_zone else ''}]"
        case pl.Duration():
            return f"duration[{dtype.time_unit}]"
        case pl.Decimal():
            return f"decimal({dtype.precision}, {dtype.scale})"
        case pl.List() | pl.Array():
            return f"list<{_spell(dtype.inner)}>"
        case pl.Struct():
            return f"struct<{', '.join(f'{field.name}: {_spell(field.dtype)}' for field in dtype.fields)}>"
        case pl.Categorical() | pl.Enum():
            return "string"
    return str(dtype).lower()
