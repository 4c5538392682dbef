"""Sections: the rows of some devices in a large object, which can be fetched and checked by themselves.

The ledger has the hash of the object's footer, and the footer has that of each section.
"""

import io
import json
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...model.errors import DamagedError
from ...model.ids import sha256
from ...store import Store
from .joining import MAGIC, Part, offsets

KEY = "sensorlake.sections"
# Each section repeats the dictionaries of its columns, and adds to the footer, which every reader fetches.
_FEWEST_ROWS, _MOST_SECTIONS = 2**14, 32


class Section(NamedTuple):
    """Whole row groups: their least and greatest sid, their rows, and their bytes. The ends are exclusive."""

    first_sid: str
    last_sid: str
    row: int
    row_end: int
    offset: int
    offset_end: int
    sha256: str


class Plan(NamedTuple):
    """A section that is yet to be written."""

    first_sid: str
    last_sid: str
    rows: range


def planned(rows: pl.DataFrame) -> list[Plan]:
    """Sections of about one size, which end where a device does. Few rows need none."""
    n_sections = min(_MOST_SECTIONS, rows.height // _FEWEST_ROWS)
    if n_sections < 2 or "sid" not in rows.columns:
        return []
    lengths, sids = rows["sid"].rle().struct.unnest()
    starts = np.append(0, lengths.cum_sum().to_numpy())
    edges = np.unique(starts.searchsorted(np.arange(n_sections + 1) * rows.height // n_sections)).tolist()
    return [
        Plan(str(sids[first:stop].min()), str(sids[first:stop].max()), range(starts[first], starts[stop]))
        for first, stop in pairwise(edges)
    ]


def index(plans: Sequence[Plan], parts: Sequence[Part]) -> str:
    """What the footer says of the sections, once these parts are joined."""
    sections = [
        Section(first_sid, last_sid, rows.start, rows.stop, *span, sha256(part.pages))
        for (first_sid, last_sid, rows), part, span in zip(plans, parts, pairwise(offsets(parts)), strict=True)
    ]
    return json.dumps(sections, separators=(",", ":"))


def footer_record(data: bytes) -> dict[str, Any]:
    """What the ledger says of the footer of a Parquet file, if that has sections."""
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") :]
    has_sections = KEY.encode() in footer and KEY in _metadata(footer)
    return {"footer_bytes": len(footer), "footer_sha256": sha256(footer)} if has_sections else {}


def fetch(store: Store, record: dict[str, Any], sids: Collection[str]) -> tuple[bytes, list[range]]:
    """The object with zeros in the place of the sections that these devices are not in, and the rows of the others."""
    key, size = record["key"], record["size_bytes"]
    footer_offset = size - record["footer_bytes"]
    footer = _checked(store.read(key, footer_offset, size), record["footer_sha256"])
    file, rows = io.BytesIO(), []
    file.seek(footer_offset)
    file.write(footer)
    sections = (Section(*each) for each in json.loads(_metadata(footer)[KEY]))
    for is_wanted, run in groupby(sections, lambda each: any(each.first_sid <= sid <= each.last_sid for sid in sids)):
        if is_wanted:
            neighbours = list(run)
            first, last = neighbours[0], neighbours[-1]
            data = memoryview(store.read(key, file.seek(first.offset), last.offset_end))
            for each in neighbours:
                file.write(_checked(data[each.offset - first.offset : each.offset_end - first.offset], each.sha256))
            rows.append(range(first.row, last.row_end))
    return file.getvalue(), rows


def _metadata(footer: bytes | memoryview) -> dict[str, str]:
    return pl.read_parquet_metadata(io.BytesIO(MAGIC + footer))


def _checked(data: bytes | memoryview, digest: str) -> bytes | memoryview:
    if sha256(data) != digest:
        raise DamagedError("A part of an object doesn't match its hash.")
    return data
