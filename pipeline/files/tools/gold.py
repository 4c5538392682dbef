"""Publishing a clean Parquet tree as one version of a table."""

import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

from ...formats.writers import write
from ...generations.checksums import Checksum, Json, fingerprint, seal, unseal
from ...generations.generation import Generation, GenerationWriter, advising, remove_others
from ...generations.names import require_plain
from ...generations.pointer import Pointer
from ...model.errors import ConflictError, DamagedError, UsageError
from ...model.time import parse_time, system_clock
from ...settings.project import DEFAULT_BUDGET
from ...store import LocalStore, Store, open_store
from ..inputs import parquet_table
from ..trees import Place, bytes_in, in_parallel, local, naming, parquet_files_in, require_apart, require_folder

METADATA = "_gold_metadata.json"


class Gold(TypedDict):
    """A version: its size, its `_gold_metadata.json`, and the folder in which that lies with the data."""

    files: int
    rows: int
    manifest: str
    version: str
    uri: str


def gold(
    clean: Place,
    destination: Place,
    *,
    version: str,
    table: str | None = None,
    memory_budget: int | str = DEFAULT_BUDGET,
) -> Gold:
    """Publishes a Parquet tree as a version of a table, in a folder or at s3://bucket/prefix."""
    source, store = local(clean), open_store(str(destination), Path())
    if isinstance(store, LocalStore):
        require_apart(source, store.root)
        require_folder(store.root)
    return publish(source, store, table or Path(store.uri("")).name, str(version), bytes_in(memory_budget))


def publish(source: Path, store: Store, table: str, version: str, memory_budget: int) -> Gold:
    """A version is published once. Doing it again from the same files only verifies it."""
    require_plain(version, "a version")
    paths, pointer = parquet_files_in(source), Pointer(store, version, METADATA)
    inputs = fingerprint({name: asdict(Checksum.of_file(path)) for name, path in paths.items()})
    about = {"kind": "gold", "table_name": table, "version": version, "inputs": inputs}
    if not pointer.position():
        try:
            return _published(_write(pointer, paths, about, memory_budget))
        except (ConflictError, DamagedError):
            # Another publisher that has switched also clears away the files that we were writing.
            if not pointer.position():
                raise
    with advising("A version never changes: restore that from a copy, or publish under a new --version."):
        active = pointer.generation(pointer.position())
        if active.manifest["inputs"] != inputs:
            raise UsageError(
                f"{store.uri(version)}: version {version} exists, made from other files, and never changes. "
                "Choose a new --version."
            )
        active.verify()
    return _published(active)


def _write(pointer: Pointer, paths: dict[str, Path], about: Json, memory_budget: int) -> Generation:
    with GenerationWriter(pointer.store, pointer.folder, now := system_clock(), METADATA) as writer:
        n_rows = in_parallel(lambda name, memory: _add(writer, name, paths[name], memory), [*paths], memory_budget)
        written = writer.finish(
            about | {"created_epoch": int(now.timestamp()), "files": len(paths), "rows": sum(n_rows)}
        )
    pointer.switch(0, written, "publish", system_clock(), is_new=True)
    return written


def _add(writer: GenerationWriter, name: str, path: Path, memory: int) -> int:
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch:
        with naming(path), open(copy := Path(scratch, "part"), "wb") as file:
            table = parquet_table(path, memory)
            write(file, "parquet", table.schema, table.batches())
        writer.add(name, copy, rows=table.n_rows)
    return table.n_rows


def _published(generation: Generation) -> Gold:
    remove_others(generation)
    facts = generation.manifest
    _point_out(generation)
    return {
        "files": facts["files"],
        "rows": facts["rows"],
        "manifest": generation.uri(METADATA),
        "version": facts["version"],
        "uri": generation.uri(),
    }


def _point_out(generation: Generation) -> None:
    """Copies the newest version's metadata to the top of the table's folder, for those who know no version."""
    with suppress(DamagedError):
        shown = unseal(generation.store.find(METADATA) or b"", METADATA)
        if parse_time(shown["created_ts"]) > parse_time(generation.manifest["created_ts"]):
            return
    generation.store.replace(METADATA, seal(generation.manifest | {"folder": generation.prefix}))
