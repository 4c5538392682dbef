"""Reading a whole ledger without trusting any of it. Damage is listed, never raised."""

import hmac
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import polars as pl

from ..model.errors import DamagedError, MissingError
from ..model.manifests import KEY_VARIABLE
from ..store import Store
from ..store.drafts import is_draft
from .checkpoint import SUMMARIES, Checkpoint, Checkpoints, is_intact, unpack
from .commit import RESTORE, Commit, commit_key, last_listed, signature
from .history import History, split
from .records import RECORDS
from .snapshot import Snapshot
from .summaries import Summary

ONLY_A_CACHE = "It is only a cache: delete it, and it is rebuilt."
_KEPT = ("objects", "removals", "repairs", "settings")
_BATCH = 256


@dataclass(frozen=True)
class Problem:
    """`uri` is the damaged file, or the folder of a damaged release. `text` names the file and the remedy."""

    uri: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass
class Audit:
    """`records` has all rows of the tables that are needed to check the objects, straight from the commits."""

    n_commits: int = 0
    n_files: int = 0
    # How many commits have an HMAC that the environment's key confirms.
    n_signed: int = 0
    problems: list[Problem] = field(default_factory=list)
    records: dict[str, pl.DataFrame] = field(default_factory=dict)


def audit(store: Store, prefix: str, progress: Callable[[int, int], None]) -> Audit:
    """Checks each commit's seal, place in the chain, HMAC and record files, and the checkpoints against them all."""
    return _Auditor(store, prefix).run(progress)


def false_summaries(head: Snapshot, summaries: Iterable[Summary]) -> Iterator[Problem]:
    """Those that say something else than the shards, once the audit has found these sound."""
    for summary in summaries:
        if not summary.is_true(head):
            uri = head.store.uri(f"{head.history.prefix}/checkpoints/{SUMMARIES}/{summary.name}")
            yield Problem(uri, f"{uri} differs from the commits that it stands for. {ONLY_A_CACHE}")


class _Auditor:
    def __init__(self, store: Store, prefix: str) -> None:
        self._store, self._prefix, self._outcome = store, prefix, Audit()
        self._history = History(store, prefix, Checkpoint())
        self._last: Commit | None = None
        # By commit: whether its HMAC is right, or None if it has none.
        self._signatures: dict[int, bool | None] = {}
        # By table and shard of a checkpoint file: the last commit that it covers, and the fingerprint of its rows.
        self._claims: dict[tuple[str, int], tuple[int, int]] = {}
        self._replayed = Counter[tuple[str, int]]()

    def run(self, progress: Callable[[int, int], None]) -> Audit:
        # Checkpoints first: one that another writer adds meanwhile would be ahead of the commits that we list.
        root = Checkpoints(self._store, self._prefix).read_root()
        cache_problems = list(self._read_checkpoints())
        n_commits = self._outcome.n_commits = max(last_listed(self._store, self._prefix), root.number if root else 0)
        kept = {table: [self._history.rows(table, [])] for table in _KEPT}
        for first in range(1, n_commits + 1, _BATCH):
            progress(first - 1, n_commits)
            commits = self._read_commits(range(first, min(first + _BATCH, n_commits + 1)))
            for table in RECORDS:
                rows = self._history.rows(table, commits)
                self._replay(table, rows)
                kept.get(table, []).append(rows)
        self._outcome.records = {table: pl.concat(frames) for table, frames in kept.items()}
        if not self._outcome.problems:
            cache_problems += self._false_checkpoints(root)
        self._outcome.problems += [*self._signature_problems(), *cache_problems]
        return self._outcome

    def _read_checkpoints(self) -> Iterator[Problem]:
        for entry in self._store.entries(f"{self._prefix}/checkpoints"):
            data = None if is_draft(entry.key) else self._store.find(entry.key)
            if data is None:
                continue
            self._outcome.n_files += 1
            table, shard = entry.key.split("/")[-2:]
            if not is_intact(data):
                yield self._problem(entry.key, f"is damaged: it doesn't match its own hash. {ONLY_A_CACHE}")
            elif (found := unpack(data)) and table in RECORDS and not RECORDS[table].head_only:
                self._claims[table, int(shard)] = found[0]["through"], _fingerprint(table, pl.read_parquet(found[1]))

    def _read_commits(self, numbers: range) -> list[Commit]:
        """Those that are sound, without any record file that isn't."""
        commits, keys = [], [commit_key(self._prefix, number) for number in numbers]
        with ThreadPoolExecutor(8) as pool:
            for number, key, data in zip(numbers, keys, pool.map(self._store.find, keys), strict=True):
                parent, self._last = self._last, self._decode(number, key, data)
                if self._last is None:
                    continue
                if (parent or number == 1) and self._last.header["parent"] != (parent and parent.hash):
                    before = self._store.uri(commit_key(self._prefix, max(1, number - 1)))
                    self._report(key, f"doesn't follow {before}: one of them was replaced. Restore both from a backup.")
                self._load_records(self._last)
                commits.append(self._last)
        return commits

    def _decode(self, number: int, key: str, data: bytes | None) -> Commit | None:
        if data is None:
            self._report(key, f"is missing from the ledger. {RESTORE}")
            return None
        self._outcome.n_files += 1
        try:
            commit = Commit.decode(data := self._history.packs.resolved(number, data), number, self._store.uri(key))
        except DamagedError as error:
            self._outcome.problems.append(Problem(self._store.uri(key), str(error)))
            return None
        body, _, seal = data.partition(b"\n")
        signed = json.loads(seal)["hmac"]
        self._signatures[number] = signed and hmac.compare_digest(str(signed).encode(), str(signature(body)).encode())
        return commit

    def _load_records(self, commit: Commit) -> None:
        for table, part in list(commit.parts.items()):
            if "key" in part and table in RECORDS:
                self._outcome.n_files += 1
                try:
                    commit.rows(table, self._store)
                    continue
                except MissingError:
                    self._report(part["key"], f"is missing. It is part of commit {commit.number}. {RESTORE}")
                except DamagedError as error:
                    self._outcome.problems.append(Problem(self._store.uri(part["key"]), str(error)))
                del commit.parts[table]

    def _replay(self, table: str, rows: pl.DataFrame) -> None:
        for shard, part in split(table, rows, self._history.checkpoint):
            if claim := self._claims.get((table, shard)):
                self._replayed[table, shard] += _fingerprint(table, part.filter(pl.col("commit") <= claim[0]))

    def _false_checkpoints(self, root: Checkpoint | None) -> Iterator[Problem]:
        """Those in use that are whole, but say something else than the commits do."""
        for (table, shard), (_, fingerprint) in self._claims.items():
            is_used = root is not None and shard in root.shards.get(table, {})
            if is_used and self._replayed[table, shard] != fingerprint:
                key = f"{self._prefix}/checkpoints/{table}/{shard}"
                yield self._problem(key, f"differs from the commits that it stands for. {ONLY_A_CACHE}")

    def _signature_problems(self) -> Iterator[Problem]:
        """Commits from before the key was set have no HMAC, but the chain ties them to the first that has."""
        if not os.environ.get(KEY_VARIABLE) or not self._signatures:
            return
        good = [number for number, is_right in self._signatures.items() if is_right]
        self._outcome.n_signed = len(good)
        if not good:
            key = commit_key(self._prefix, max(self._signatures))
            yield self._problem(
                key,
                f"has no HMAC by the key in {KEY_VARIABLE}, nor has any other commit. "
                "Set the key that the lake was written with, or unset it.",
            )
            return
        for number, is_right in self._signatures.items():
            if is_right is False or (is_right is None and number > good[0]):
                cause = "has no HMAC" if is_right is None else f"has an HMAC that {KEY_VARIABLE} doesn't confirm"
                yield self._problem(
                    commit_key(self._prefix, number), f"{cause}: it was written or changed by someone without this key."
                )

    def _report(self, key: str, text: str) -> None:
        self._outcome.problems.append(self._problem(key, text))

    def _problem(self, key: str, text: str) -> Problem:
        return Problem(self._store.uri(key), f"{self._store.uri(key)} {text}")


def _fingerprint(table: str, rows: pl.DataFrame) -> int:
    """Adds up over any split of the rows."""
    conformed = RECORDS[table].conform(rows).with_columns(rows["commit"])
    return int((conformed.hash_rows() // 2**32).sum())
