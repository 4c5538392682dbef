"""Sorting the rows of a Parquet tree into a clean tree and a trash tree."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict
from urllib.parse import unquote

import polars as pl

from ...model.errors import SensorlakeError, UsageError, nearest
from ...settings.project import DEFAULT_BUDGET
from ..inputs import bytes_per_row, parquet_table, scan
from ..rules import Rule, error_code
from ..trees import Place, bytes_in, in_parallel, local, naming, output_to, parquet_files_in, require_apart

Partitions = Mapping[str, object] | Sequence[str] | str
# That of pyarrow, which writes for the other tools.
_ZSTD_LEVEL = 1
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Filtered(TypedDict):
    """Every row that was read is clean or trash."""

    files: int
    rows: int
    clean_rows: int
    trash_rows: int


@dataclass(frozen=True)
class _Job:
    """A file, the columns that its folders add for the rules to see, and each rule's verdict."""

    name: str
    path: Path
    from_folders: dict[str, pl.Expr]
    passes: list[pl.Expr]


def filter(
    source: Place,
    clean: Place,
    trash: Place,
    *,
    rules: str | Sequence[str],
    partition: Partitions = (),
    memory_budget: int | str = DEFAULT_BUDGET,
) -> Filtered:
    """Writes the rows that pass every rule to `clean`, and the others, with an `audit_error_code`, to `trash`."""
    source, clean, trash, budget = local(source), local(clean), local(trash), bytes_in(memory_budget)
    rules = [rules] if isinstance(rules, str) else rules
    if not rules:
        raise UsageError("Give at least one rule, such as --rule 'rh <= 100'.")
    parsed = [Rule.parse(rule) for rule in rules]
    paths = _chosen(parquet_files_in(source), partition)
    require_apart(*([source] if source.is_dir() else []), clean, trash)
    if any((folder / name).resolve() == paths[name].resolve() for name in paths for folder in (clean, trash)):
        raise UsageError(f"{source} would be overwritten. Choose other folders for the output.")
    jobs = [_plan(name, path, parsed) for name, path in paths.items()]
    about = {"sensorlake.rules": json.dumps(list(rules))}
    with output_to(clean) as kept, output_to(trash) as refused:
        counts = in_parallel(
            lambda job, memory: _sort(job, kept.file(job.name), refused.file(job.name), about, memory), jobs, budget
        )
    n_clean, n_trash = (sum(count[side] for count in counts) for side in (0, 1))
    return {"files": len(jobs), "rows": n_clean + n_trash, "clean_rows": n_clean, "trash_rows": n_trash}


def _partition_of(name: str) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in name.split("/")[:-1])
    return {unquote(key): unquote(value) for key, equals, value in pairs if equals}


def _chosen(paths: dict[str, Path], partitions: Partitions) -> dict[str, Path]:
    """The files in the folders `key=value`: for every key, with any of the values given for it."""
    if isinstance(partitions, Mapping):
        listed = {key: each if isinstance(each, list | tuple | set) else [each] for key, each in partitions.items()}
        partitions = [f"{key}={value}" for key, values in listed.items() for value in values]
    wanted: dict[str, set[int | str | None]] = {}
    known = {key for name in paths for key in _partition_of(name)}
    for pair in [partitions] if isinstance(partitions, str) else partitions:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"`{pair}` is no partition. Write it as its folder is named, such as year=2026.")
        if key not in known:
            raise UsageError(f"No folder of the input is partitioned by `{key}`. {nearest(key, known)}")
        wanted.setdefault(key, set()).add(_folder_value(value))

    def is_wanted(found: dict[str, str]) -> bool:
        return all(key in found and _folder_value(found[key]) in values for key, values in wanted.items())

    return {name: path for name, path in paths.items() if is_wanted(_partition_of(name))}


def _plan(name: str, path: Path, rules: list[Rule]) -> _Job:
    with naming(path):
        schema = scan(path).collect_schema()
    named = {word for rule in rules for word in (rule.column, rule.value.strip("`"))} - set(schema)
    values = {key: _folder_value(text) for key, text in _partition_of(name).items() if key in named}
    schema = pl.Schema({**schema, **{key: pl.Series([value]).dtype for key, value in values.items()}})
    try:
        passes = [rule.passes(schema) for rule in rules]
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return _Job(name, path, {key: pl.lit(value) for key, value in values.items()}, passes)


def _folder_value(text: str) -> int | str | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else None if text == _NULL_PARTITION else text


def _sort(job: _Job, clean: Path, trash: Path, about: dict[str, str], memory: int) -> tuple[int, int]:
    """Two passes, since one stream that feeds two writers would pile up in memory before the slower one."""
    import pyarrow.parquet as pq

    with naming(job.path):
        footer = pq.read_metadata(job.path)
        width, n_groups = bytes_per_row(footer), footer.num_row_groups
        rows = scan(job.path)
        n_in_flight = 2 * pl.thread_pool_size() + 2
        if 2 * width * footer.num_rows < memory:
            rows = rows.collect().lazy()
        elif n_in_flight * width * max(footer.row_group(n).num_rows for n in range(n_groups)) > memory:
            # polars reads several whole row groups at a time, and these are too large for that.
            rows = parquet_table(job.path, memory // 4).scan()
        rows, is_clean = rows.with_columns(**job.from_folders), pl.all_horizontal(job.passes)
        refused = rows.filter(~is_clean).with_columns(error_code(job.passes))
        for side, path, metadata in ((rows.filter(is_clean), clean, None), (refused, trash, about)):
            side.drop(*job.from_folders).sink_parquet(path, compression_level=_ZSTD_LEVEL, metadata=metadata)
    n_clean, n_trash = (pq.read_metadata(path).num_rows for path in (clean, trash))
    if n_clean + n_trash != footer.num_rows:
        raise SensorlakeError(f"{job.path} changed while it was read. Run again once it is complete.")
    return n_clean, n_trash
