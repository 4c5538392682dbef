"""Copying a folder, with its tables as Parquet if asked."""

import os
import shutil
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import TypedDict

from ...formats.writers import write
from ...model.errors import UsageError
from ...settings.project import DEFAULT_BUDGET
from ..inputs import ROW_FORMATS, format_of, tables_in
from ..trees import Place, bytes_in, files_in, in_parallel, local, naming, output_to, require_apart

NORMALIZE_VARIABLE = "SENSORLAKE_INGEST_NORMALIZE"


class Ingested(TypedDict):
    """The files that were read, and the rows of those that were converted."""

    files: int
    rows: int


def ingest(
    source: Place, destination: Place, *, normalize: bool | None = None, memory_budget: int | str = DEFAULT_BUDGET
) -> Ingested:
    """Copies a folder byte for byte. With `normalize`, its tables become Parquet."""
    source, destination, budget = local(source), local(destination), bytes_in(memory_budget)
    if normalize is None:
        normalize = os.environ.get(NORMALIZE_VARIABLE, "").lower() in {"1", "true", "yes"}
    paths = files_in(source)
    require_apart(*([source] if source.is_dir() else []), destination)
    converted = {name for name in paths if normalize and _is_table(name)}
    _refuse_clashes((name, _parquet_name(name) if name in converted else name) for name in paths)
    written: list[tuple[str, str]] = []

    with output_to(destination) as output:

        def take(name: str, memory: int) -> int:
            if name not in converted:
                written.append((name, name))
                shutil.copy2(paths[name], output.file(name))
                return 0
            with naming(paths[name]):
                tables = tables_in(paths[name], format_of(name), memory)
                for sheet, table in tables.items():
                    written.append((name, target := _parquet_name(name, sheet if len(tables) > 1 else "")))
                    with open(output.file(target), "wb") as file:
                        write(file, "parquet", table.schema, table.batches())
            return sum(table.n_rows for table in tables.values())

        n_rows = sum(in_parallel(take, list(paths), budget))
        # Only now are the names of all sheets known.
        _refuse_clashes(written)
    return {"files": len(paths), "rows": n_rows}


def _is_table(name: str) -> bool:
    """macOS and Excel leave files of their own beside a table, under its suffix."""
    return format_of(name) in ROW_FORMATS and not PurePosixPath(name).name.startswith(("._", "~$"))


def _parquet_name(name: str, sheet: str = "") -> str:
    sheet = sheet.replace("/", "_").replace("\\", "_")
    return f"{PurePosixPath(name).with_suffix('')}{'.' * bool(sheet)}{sheet}.parquet"


def _refuse_clashes(outputs: Iterable[tuple[str, str]]) -> None:
    origins: dict[str, str] = {}
    folders: dict[str, str] = {}
    for name, target in sorted(outputs):
        parents = [str(parent) for parent in PurePosixPath(target).parents]
        for shared, taken in ((target, origins), (target, folders), *((parent, origins) for parent in parents)):
            if shared in taken:
                raise UsageError(f"{taken[shared]} and {name} would both be written to {shared}. Rename one of them.")
        origins[target] = name
        folders |= dict.fromkeys(parents, name)
