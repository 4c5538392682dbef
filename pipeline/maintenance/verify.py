"""Verification: every stored file against what the ledger says of it. It writes nothing."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ..ledger.audit import ONLY_A_CACHE, Problem, audit, false_summaries
from ..ledger.commit import RESTORE
from ..ledger.dataset import Dataset
from ..ledger.records import RECORDS
from ..ledger.snapshot import parse_settings
from ..model.ids import sha256
from ..model.manifests import SUFFIX
from ..settings import DatasetSettings
from ..store import Store
from ..tables.catalog import DERIVED, RAW_KINDS, columns_of
from ..tables.objects import recorded_removals, stand_in_key
from ..tables.storage import dataset_file
from ..tables.storage.archives import Archives
from ..tables.storage.parquet import decode
from ..tables.storage.writer import manifest_key
from .reproduce import reproduce as reproduce_all

_IN_MANIFEST = ("hash_sha256", "size_bytes", "n_records", "zone", "table")


@dataclass
class Verified:
    """The dataset is sound if there are no `problems`. The last two counts are of periods of derived tables."""

    problems: list[Problem] = field(default_factory=list)
    n_commits: int = 0
    n_signed: int = 0
    n_objects: int = 0
    n_files: int = 0
    n_reproduced: int = 0
    # Their inputs have expired, or another version's algorithm computed them.
    n_not_reproducible: int = 0


def verify(dataset: Dataset, *, reproduce: bool = False) -> Verified:
    """Checks the ledger, and every object that some commit can read. `reproduce` goes on only if all that is sound."""
    found = audit(dataset.store, dataset.ledger.prefix, lambda *counts: dataset.progress("Verifying commits", *counts))
    objects = _objects(found.records)
    problems = [*found.problems, *_object_problems(dataset, objects, found.records["settings"])]
    outcome = Verified(problems, found.n_commits, found.n_signed, objects.height, found.n_files + 2 * objects.height)
    if problems and not found.problems:
        outcome.problems = _still_needed(dataset, problems)
    if not found.problems:
        outcome.problems += false_summaries(dataset.head(), dataset.summaries)

    key = f"{dataset.ledger.prefix}/{dataset_file.FILE_NAME}"
    if (data := dataset.store.find(key)) is not None:
        outcome.n_files += 1
        if not dataset_file.is_intact(data):
            outcome.problems.append(_problem(dataset.store, key, "doesn't match its own hash", ONLY_A_CACHE))
    if reproduce and not outcome.problems:
        outcome.n_reproduced, outcome.n_not_reproducible, outcome.problems = reproduce_all(dataset)
    return outcome


def _objects(records: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Each object as it was added, with the commit of the `settings` then in force, and what has become of it."""
    added = records["objects"].unique("key", keep="first", maintain_order=True)
    settings = records["settings"].select("commit", settings="commit")
    removals, repairs = (RECORDS[name].standing(records[name]) for name in ("removals", "repairs"))
    return (
        added.join_asof(settings, on="commit")
        .join(repairs.select("key", "outcome", stand_in="hash_sha256"), "key", "left", maintain_order="left")
        .with_columns(
            removed=pl.col("key").is_in(removals.drop_nulls("recorded_ts")["key"].implode()),
            has_manifest=~pl.col("key").str.replace(r"\.[^.]*$", SUFFIX).is_in(repairs["key"].implode()),
        )
    )


def _object_problems(dataset: Dataset, objects: pl.DataFrame, settings: pl.DataFrame) -> list[Problem]:
    stored = settings.select("commit", "settings").iter_rows()
    in_force = {commit: parse_settings(text) for commit, text in stored}
    files = Archives(dataset.store)
    # What shares an archive is checked together.
    objects = objects.sort("key")

    def check(record: dict[str, Any]) -> list[Problem | None]:
        return [_data_problem(files, record, in_force.get(record["settings"])), _manifest_problem(files, record)]

    problems = list[Problem]()
    with ThreadPoolExecutor(4) as pool:
        for batch in objects.with_row_index("at").iter_slices(64):
            dataset.progress("Verifying objects", batch["at"][0], objects.height)
            problems += [each for pair in pool.map(check, batch.to_dicts()) for each in pair if each]
    return problems


def _data_problem(files: Archives, record: dict[str, Any], settings: DatasetSettings | None) -> Problem | None:
    store, key, table = files.store, record["key"], record["table"]
    if record["outcome"] == "lost":
        return None
    if record["outcome"] == "rebuilt":
        is_sound = record["removed"] or sha256(store.find(stand_in_key(key)) or b"") == record["stand_in"]
        return None if is_sound else _problem(store, key, "was rebuilt, and its stand-in is missing or damaged too")
    if (data := _find(files, key, record)) is None:
        return _missing(files, key, record)
    if len(data) != record["size_bytes"]:
        return _problem(store, key, f"has {len(data):,} bytes, not {record['size_bytes']:,}")
    if sha256(data) != record["hash_sha256"]:
        return _problem(store, key, "doesn't match its hash")
    if settings and (table in DERIVED or table in RAW_KINDS) and (cause := _schema_fault(data, record, settings)):
        return _problem(store, key, cause, "The ledger has this very hash, so it was written wrongly: report a bug.")
    return None


def _schema_fault(data: bytes, record: dict[str, Any], settings: DatasetSettings) -> str | None:
    """A column may be absent or extra, as the schema has evolved; one that is there has its declared type."""
    declared = columns_of(record["table"], settings)
    try:
        schema = decode(data, where=pl.lit(False)).schema
        n_rows = decode(data, lambda name: name in ("ts", "window")).height
    except pl.exceptions.PolarsError:
        return "is no Parquet that can be read"
    for name, dtype in declared.items():
        if schema.get(name, None if name in ("sid", "ts", "window") else dtype) != dtype:
            return f"has `{name}` as {schema.get(name)}, not {dtype}"
    return None if n_rows == record["n_records"] else f"has {n_rows:,} rows, not {record['n_records']:,}"


def _manifest_problem(files: Archives, record: dict[str, Any]) -> Problem | None:
    store, key = files.store, manifest_key(record["key"])
    if not record["has_manifest"]:
        return None
    if (data := _find(files, key, record)) is None:
        return _missing(files, key, record)
    if sha256(data) != record["manifest_sha256"]:
        return _problem(store, key, "doesn't match its hash")
    manifest = json.loads(data)
    wrong = [name for name in _IN_MANIFEST if manifest.get(name) != record[name]]
    return _problem(store, key, f"disagrees with the ledger on `{wrong[0]}`") if wrong else None


def _still_needed(dataset: Dataset, problems: list[Problem]) -> list[Problem]:
    """Without the objects that an `expire` has deleted while we were reading."""
    removed = recorded_removals(dataset.head())["key"]
    gone = {dataset.store.uri(each): each for key in removed for each in (key, manifest_key(key))}
    return [
        problem for problem in problems if problem.uri not in gone or dataset.store.find(gone[problem.uri]) is not None
    ]


def _find(files: Archives, key: str, record: dict[str, Any]) -> bytes | None:
    data = files.store.find(key)
    return files.archived(key) if data is None and not record["removed"] else data


def _missing(files: Archives, key: str, record: dict[str, Any]) -> Problem | None:
    uri = files.store.uri(key)
    text = " ".join(filter(None, (f"{uri} is missing.", files.fault(key), RESTORE)))
    return None if record["removed"] else Problem(uri, text)


def _problem(store: Store, key: str, cause: str, remedy: str = RESTORE) -> Problem:
    return Problem(store.uri(key), f"{store.uri(key)} is damaged: it {cause}. {remedy}")
