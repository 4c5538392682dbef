"""The folders that the file tools read, and those that they write whole or not at all."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import combinations, count
from pathlib import Path
from typing import TypeVar

import polars as pl
from pydantic import TypeAdapter, ValidationError

from ..ledger.dataset import working_memory
from ..model.errors import SensorlakeError, UnreadableError, UsageError
from ..settings.fields import Size

Place = str | Path
_In = TypeVar("_In")
_Out = TypeVar("_Out")
_DRAFTS = ".sensorlake-draft-"
# What a stream of rows needs at the least, to be worth a thread of its own.
_STREAM_MEMORY = 96 * 2**20
# The interpreter with the libraries that these tools load, before any data.
_OVERHEAD = 200 * 2**20
_PARSING_FAULTS = (pl.exceptions.PolarsError, ValueError, EOFError, OverflowError, RecursionError, OSError, zlib.error)


def local(place: Place) -> Path:
    if "://" in str(place) or str(place).startswith("s3:/"):
        raise UsageError(f"{place}: this must be a local path. Copy the files here first.")
    return Path(place).expanduser()


def bytes_in(budget: int | str) -> int:
    try:
        return int(TypeAdapter(Size).validate_python(budget))
    except ValidationError:
        raise UsageError(f"`{budget}` is no memory budget. Write it like 512MiB or 2GiB.") from None


def files_in(source: Path) -> dict[str, Path]:
    """The files below a folder by their relative paths, or one file by its name."""
    if source.is_file():
        return {source.name: source}
    if not source.is_dir():
        raise UsageError(f"{source}: no such file or folder. Check the path.")
    return dict(sorted((path.relative_to(source).as_posix(), path) for path in _walk(source, ())))


def parquet_files_in(source: Path) -> dict[str, Path]:
    found = {
        name: path
        for name, path in files_in(source).items()
        if path.suffix.lower() in {".parquet", ".pq"} and "/." not in f"/{name}" and "_delta_log/" not in name
    }
    if not found:
        raise UsageError(f"{source} holds no Parquet file. `sensorlake files ingest SRC DST --normalize` makes them.")
    return found


def require_apart(*places: Path) -> None:
    """Output inside its input would be read by the next run, and the other way round it could overwrite it."""
    for one, other in combinations(places, 2):
        if one.resolve().is_relative_to(other.resolve()) or other.resolve().is_relative_to(one.resolve()):
            raise UsageError(f"{one} and {other} overlap. Choose folders of which neither lies in the other.")


def require_folder(folder: Path) -> None:
    """It need not exist yet."""
    if file := next((each for each in (folder, *folder.parents) if each.is_file()), None):
        raise UsageError(f"{file} is a file, where the output needs a folder. Move it, or write elsewhere.")


class Output:
    """Files for a folder. They wait under hidden names until all are complete."""

    def __init__(self, folder: Path, drafts: Path) -> None:
        self._folder, self._drafts, self._numbers = folder, drafts, count()
        self.paths: dict[str, Path] = {}

    def file(self, name: str) -> Path:
        """Where to write what will be called `name`."""
        if (target := self._folder / name).is_dir():
            raise UsageError(f"{target} is a folder, where a file is to be written. Move it, or write elsewhere.")
        require_folder(target.parent)
        self.paths[name] = self._drafts / f".{next(self._numbers)}.tmp"
        return self.paths[name]


@contextmanager
def output_to(folder: Path) -> Iterator[Output]:
    """Moves the files into place if the block succeeds, and otherwise leaves the folder as it was."""
    require_folder(folder)
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    drafts = Path(tempfile.mkdtemp(prefix=_DRAFTS, dir=folder))
    try:
        yield (output := Output(folder, drafts))
        for name, draft in output.paths.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(draft, folder / name)
        made.clear()
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        for each in made:
            with suppress(OSError):
                each.rmdir()


def in_parallel(work: Callable[[_In, int], _Out], items: Sequence[_In], memory_budget: int) -> list[_Out]:
    """Calls `work` with each item and its share of the memory, on as many threads as cores and memory allow."""
    memory = working_memory(memory_budget, _OVERHEAD)
    n_threads = max(1, min(len(items), pl.thread_pool_size(), memory // _STREAM_MEMORY))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(lambda item: work(item, memory // n_threads), items))


@contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Turns what a parser raises into an error that names the file."""
    try:
        yield
    except UnreadableError as error:
        raise SensorlakeError(f"{place}: {error}") from error
    except _PARSING_FAULTS as error:
        if isinstance(error, OSError) and error.errno:
            raise
        cause = str(error).strip().partition("\n")[0].rstrip(".")[:300]
        raise SensorlakeError(f"{place} can't be read: {cause}. Mend or remove it, then run again.") from error


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        return
    for path in folder.iterdir():
        if path.is_file():
            yield path
        elif path.is_dir() and not path.name.startswith(_DRAFTS):
            yield from _walk(path, (*above, real))
        elif path.is_symlink() and not path.exists() and not path.name.startswith("."):
            raise SensorlakeError(f"{path} is a link to something that isn't there. Mend or remove it, then run again.")
