"""Shards by ranges of a text, for a table that has no hour or number to be split by. A range splits as it fills."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import polars as pl

from ..model.ids import sha256

MAX_ROWS = 2048


@cache
def shard_at(first: str) -> int:
    """The number of the shard whose range begins with this text."""
    return int(sha256(first.encode())[:13], 16) if first else 0


def positions(firsts: Sequence[str], texts: pl.Series) -> pl.Series:
    """Which of the ranges holds each text. The first range begins with the empty one."""
    return pl.Series(firsts, dtype=pl.String).search_sorted(texts, "right") - 1


def fitting(first: str, rows: pl.DataFrame, column: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """A range's rows in as many ranges as they need, each with its first text. New ones are about half full."""
    if rows.height <= MAX_ROWS:
        yield first, rows
        return
    texts = rows[column].unique().sort()
    firsts = [first, *texts.gather_every(-(-len(texts) // (2 * rows.height // MAX_ROWS)))[1:]]
    parts = rows.with_columns(_at=positions(firsts, rows[column])).partition_by("_at", as_dict=True, include_key=False)
    yield from ((text, parts[at,]) for at, text in enumerate(firsts))


def fingerprint(rows: Iterable[tuple[Any, ...]]) -> str:
    """The same for the same rows in any order."""
    return sha256("\n".join(sorted("\0".join(map(str, row)) for row in rows)).encode())[:24]
