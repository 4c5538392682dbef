"""Caches of the record tables, split so that an hour's work reads and writes only the recent ones.

Each file vouches for itself. One that is missing, damaged or too old is rebuilt from the commits.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ..model.ids import sha256
from ..model.version import FORMAT_VERSION
from ..store import Store
from .commit import parquet_bytes
from .ranges import shard_at
from .records import RECORDS

SUMMARIES = "summaries"


@dataclass(frozen=True)
class Checkpoint:
    """Stands for commits 1 to `number`. `shards` gives, by table and shard, the last commit that added to it."""

    number: int = 0
    hash: str = ""
    origin: str = ""
    shards: dict[str, dict[int, int]] = field(default_factory=dict)
    # For a table that is split by ranges: by the first text of each, the fingerprint of its rows.
    ranges: dict[str, dict[str, str]] = field(default_factory=dict)
    # By name, the stamp of each summary that has been written.
    summaries: dict[str, str] = field(default_factory=dict)

    def firsts(self, table: str) -> list[str]:
        """The first text of each range, in order. The first release had one range."""
        return sorted(self.ranges.get(table, [""]))

    def in_order(self, table: str) -> list[int]:
        return list(map(shard_at, self.firsts(table))) if table in self.ranges else sorted(self.shards.get(table, {}))

    def bounds(self, table: str, shard: int) -> tuple[str, str | None]:
        """Where a shard's range begins, and where the next one does."""
        firsts, at = self.firsts(table), self.in_order(table).index(shard)
        return firsts[at], next(iter(firsts[at + 1 :]), None)


class Checkpoints:
    """The checkpoint files of one ledger. `origin` is the hash of its first commit."""

    def __init__(self, store: Store, prefix: str) -> None:
        self._store, self._prefix = store, f"{prefix}/checkpoints"

    def read_root(self) -> Checkpoint | None:
        if (found := self._read("root")) is None:
            return None
        root = found[0]
        shards = {table: {int(shard): last for shard, last in each.items()} for table, each in root["shards"].items()}
        return Checkpoint(
            root["number"], root["hash"], root["origin"], shards, root.get("ranges", {}), root.get("summaries", {})
        )

    def write_root(self, checkpoint: Checkpoint) -> None:
        self._write("root", vars(checkpoint), b"")

    def read_shard(self, checkpoint: Checkpoint, table: str, shard: int) -> pl.DataFrame | None:
        """The shard's rows up to the checkpoint. Another writer may have written a newer file, which serves as well."""
        last = checkpoint.shards[table][shard]
        if not RECORDS[table].ranged:
            found = self._read_rows(checkpoint, table, shard, last)
            return None if found is None else found[1]
        # It may also have split the range. Each file says where its own ends, and the next one begins.
        (first, stop), parts, text = checkpoint.bounds(table, shard), [], pl.col(RECORDS[table].ranged[0])
        while found := self._read_rows(checkpoint, table, shard_at(first), last):
            parts.append(found[1] if stop in (None, found[0].get("stop")) else found[1].filter(text < stop))
            if "stop" not in found[0] or (stop is not None and found[0]["stop"] >= stop):
                return pl.concat(parts)
            first = found[0]["stop"]
        return None

    def write_shard(
        self, checkpoint: Checkpoint, table: str, shard: int, rows: pl.DataFrame, stop: str | None = None
    ) -> None:
        header = {"origin": checkpoint.origin, "through": checkpoint.number} | ({"stop": stop} if stop else {})
        self._write(f"{table}/{shard}", header, parquet_bytes(rows))

    def read_summary(self, checkpoint: Checkpoint, name: str, basis: str) -> tuple[dict[int, int], pl.DataFrame] | None:
        """The last commit of each shard that it sums up, and its rows.

        One that the root doesn't name may be left from commits that a backup has replaced.
        """
        found = self._read(f"{SUMMARIES}/{name}") if name in checkpoint.summaries else None
        if found is None or (found[0]["origin"], found[0]["basis"]) != (checkpoint.origin, basis):
            return None
        return {int(shard): last for shard, last in found[0]["shards"].items()}, pl.read_parquet(found[1])

    def write_summary(
        self, checkpoint: Checkpoint, name: str, basis: str, shards: dict[int, int], rows: pl.DataFrame
    ) -> None:
        header = {"origin": checkpoint.origin, "basis": basis, "shards": shards}
        self._write(f"{SUMMARIES}/{name}", header, parquet_bytes(rows.rechunk()))

    def _read_rows(
        self, checkpoint: Checkpoint, table: str, shard: int, last: int
    ) -> tuple[dict[str, Any], pl.DataFrame] | None:
        found = self._read(f"{table}/{shard}")
        if found is None or found[0]["origin"] != checkpoint.origin or found[0]["through"] < last:
            return None
        header, rows, records = found[0], pl.read_parquet(found[1]), RECORDS[table]
        if rows.schema != records.schema:
            rows = records.conform(rows).with_columns(rows["commit"])
        is_newer = header["through"] > checkpoint.number
        return header, rows.filter(pl.col("commit") <= checkpoint.number) if is_newer else rows

    def _write(self, name: str, header: dict[str, Any], body: bytes) -> None:
        content = json.dumps({"format": FORMAT_VERSION, **header}).encode() + b"\n" + body
        self._store.replace(f"{self._prefix}/{name}", sha256(content).encode() + b"\n" + content)

    def _read(self, name: str) -> tuple[dict[str, Any], bytes] | None:
        data = self._store.find(f"{self._prefix}/{name}")
        return unpack(data) if data is not None and is_intact(data) else None


def unpack(data: bytes) -> tuple[dict[str, Any], bytes] | None:
    """The header and the body of an intact checkpoint file, unless it has a newer format."""
    _, line, body = data.split(b"\n", 2)
    header = json.loads(line)
    return (header, body) if header["format"] <= FORMAT_VERSION else None


def is_intact(data: bytes) -> bool:
    """Whether a checkpoint file matches the hash on its first line."""
    digest, _, content = data.partition(b"\n")
    return digest == sha256(content).encode()
