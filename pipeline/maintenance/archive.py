"""Putting away what only `--as-of` reads, once it has had its grace: commits in packs, small objects in archives.

Nothing is committed, since every byte stays readable. A file goes only when its new place has been read back, so work
that is cut short, or done by two at once, loses nothing.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial

import polars as pl

from ..ledger import Snapshot, marks, packs
from ..ledger.commit import commit_key
from ..ledger.dataset import Dataset
from ..model.errors import DamagedError, FullError, MissingError
from ..model.ids import sha256
from ..model.time import ALWAYS
from ..store import Store
from ..tables.objects import recorded_removals
from ..tables.storage import archives
from ..tables.storage.writer import manifest_key

# A larger object would shrink little, and is better read by ranges. An archive is read whole.
_LARGEST_OBJECT, _BYTES_PER_ARCHIVE = 2**18, 2**23


def archive(dataset: Dataset, stored: pl.DataFrame, horizon: datetime) -> tuple[int, int]:
    """Puts away what was committed or replaced by then, and gives how many files, and how many bytes that saves.

    What is damaged stays as it is, for `verify` to find, and on a full disk everything does.
    """
    head, store, done = dataset.head(), dataset.store, [(0, 0)]
    if not packs.is_current(store.read(commit_key(head.history.prefix, head.number))):
        return done[0]
    tasks = [partial(_put_away, store, group) for group in _due_objects(head, stored, horizon)]
    tasks += [partial(head.history.packs.pack, numbers) for numbers in _due_commits(head, stored, horizon)]
    with suppress(FullError):
        for n_done, task in enumerate(tasks):
            dataset.progress("Archiving history", n_done, len(tasks))
            with suppress(DamagedError, MissingError):
                done.append(task())
    return sum(n_files for n_files, _ in done), sum(saved for _, saved in done)


def _due_commits(head: Snapshot, stored: pl.DataFrame, horizon: datetime) -> list[range]:
    """Whole packs before the head, of which some commit still lies in its own file."""
    number = pl.col("key").str.strip_prefix(head.history.prefix).str.extract(r"^/commits/(\d{10})\.jsonl$")
    own = stored.filter(pl.col("size") > len(packs.FIRST_PACKED)).select(number.cast(pl.Int64).drop_nulls())
    last = min(head.commit_at(horizon), head.number - 1)
    return [each for each in dict.fromkeys(map(packs.pack_of, own.to_series().sort())) if each[-1] <= last]


def _due_objects(head: Snapshot, stored: pl.DataFrame, horizon: datetime) -> list[pl.DataFrame]:
    """For each archive, the `key` and `hash` of its files.

    Deliveries point into kept bytes, which therefore stay. So does what is pinned in a day that has expired: nothing
    has replaced it.
    """
    kept_from = pl.col("zone").replace_strict(head.mark(marks.EXPIRED), default=ALWAYS.start, return_dtype=pl.Int64)
    retired = head.table("objects").filter(
        ~pl.col("live"),
        pl.col("changed_ts") <= horizon,
        pl.col("size_bytes") <= _LARGEST_OBJECT,
        pl.col("table") != "bytes",
        pl.col("hour") >= kept_from,
    )
    retired = retired.join(recorded_removals(head), "key", "anti")
    manifests = pl.Series(map(manifest_key, retired["key"]), dtype=pl.String)
    files = pl.concat(
        [retired.select("key", hash="hash_sha256"), retired.select(key=manifests, hash="manifest_sha256")]
    )
    files = files.join(stored, "key").sort("key")
    files = files.with_columns(folder=pl.Series(map(archives.folder_of, files["key"]), dtype=pl.String))
    part = pl.col("size").cum_sum().over("folder") // _BYTES_PER_ARCHIVE
    return files.with_columns(part=part).partition_by("folder", "part")


def _put_away(store: Store, group: pl.DataFrame) -> tuple[int, int]:
    with ThreadPoolExecutor(8) as pool:
        found = zip(group["key"], group["hash"], pool.map(store.find, group["key"]), strict=True)
        files = {key: data for key, digest, data in found if data is not None and sha256(data) == digest}
        size = archives.write(store, group["folder"][0], files) if files else 0
        list(pool.map(store.delete, files))
    return len(files), sum(map(len, files.values())) - size
