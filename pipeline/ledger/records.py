"""The record tables that commits append to.

Nothing is updated in place. Where a table has a `key`, the last row for a key stands. Every row also carries the
`commit` that wrote it, so the state as of a commit is a filter. A column may be added; older rows have it empty.
"""

from dataclasses import dataclass
from typing import Any

import polars as pl

from ..model.time import TIME

INT, TEXT, BOOL, FLOAT = pl.Int64(), pl.String(), pl.Boolean(), pl.Float64()
# A frame, or a list of dataclasses or dictionaries.
Rows = pl.DataFrame | list[Any]
_WEEK, _MONTH = ("hour", 168), ("hour", 720)
# Every hour, and every number.
EVERYTHING = range(-(2**50), 2**50)


@dataclass(frozen=True)
class RecordTable:
    """`shard` names the integer column and the width by which checkpoints are split."""

    columns: dict[str, pl.DataType]
    key: tuple[str, ...] = ()
    shard: tuple[str, int] | None = None
    # Only writers read such a table, and only at the head, so a checkpoint keeps no outdated rows of it.
    head_only: bool = False
    # In place of `shard`: it is split by ranges of the first of these, and each range has a fingerprint of them all.
    ranged: tuple[str, ...] = ()

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {**self.columns, "commit": INT}

    @property
    def width(self) -> int:
        assert self.shard
        return self.shard[1]

    def span(self, shard: int) -> range:
        """The hours or numbers that a shard holds."""
        return range(shard * self.width, (shard + 1) * self.width)

    def conform(self, rows: Rows) -> pl.DataFrame:
        """The rows with exactly this table's columns, but for `commit`."""
        if isinstance(rows, list):
            return pl.DataFrame([row if isinstance(row, dict) else vars(row) for row in rows], schema=self.columns)
        return rows.with_columns(pl.lit(None).alias(name) for name in self.columns if name not in rows.columns).select(
            pl.col(name).cast(dtype) for name, dtype in self.columns.items()
        )[: rows.height]

    def standing(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self.key or rows.is_empty():
            return rows
        return rows.unique(self.key, keep="last", maintain_order=True)


def _columns(**groups: str) -> dict[str, pl.DataType]:
    types = {"ints": INT, "texts": TEXT, "times": TIME, "bools": BOOL, "floats": FLOAT}
    return {name: types[kind] for kind, names in groups.items() for name in names.split()}


_SIGNED = _columns(texts="by reason voided_by void_reason", times="recorded_ts voided_ts")
RECORDS = {
    "commits": RecordTable(
        _columns(times="ts", texts="kind by reason producer event_id clock trace_id span_id", bools="clock_set"),
        shard=("commit", 2000),
    ),
    # The settings whole, with a digest of what each derived table takes from them.
    "settings": RecordTable(_columns(texts="settings digests schema_id schema_version")),
    "marks": RecordTable(_columns(texts="name value"), key=("name",)),
    # How far each inbox file has been taken, and what is needed to read on from there.
    "files": RecordTable(
        _columns(
            texts="path table prefix_sha256 memo tried",
            ints="size mtime_ns offset head lines provisional quarantined",
            bools="deadly",
        ),
        key=("path", "table"),
        head_only=True,
        ranged=("path", "table", "size", "mtime_ns", "tried"),
    ),
    "deliveries": RecordTable(
        _columns(
            ints="delivery n_rows n_new n_revised n_duplicate n_rejected n_unreadable hour hour_end "
            "pack_offset pack_length head offset size first_line settings source read",
            times="received_ts seen_ts started_ts modified_ts t0 t1",
            texts="path status error unmapped missing sids sha256 idemp_key pack memo meta timezone by reason",
        ),
        key=("delivery",),
        shard=("delivery", 4000),
    ),
    # `read` counts a delivery's readings. Only the rows of its latest one stand.
    "rejected": RecordTable(_columns(ints="hour delivery read line code", texts="reason text"), shard=_MONTH),
    # A rejected line of the delivery `other` that a later part of its file has shown to be sound.
    "retaken": RecordTable(_columns(ints="delivery read other line"), shard=("delivery", 4000)),
    "unreadable": RecordTable(
        _columns(ints="delivery read line", texts="sid channel text", times="ts"), shard=("delivery", 4000)
    ),
    # Where a file gives a device different values for one time. `other` is the delivery that has the first of them.
    "conflicts": RecordTable(
        _columns(ints="delivery read other line n_times", texts="sid", times="first last"), shard=("delivery", 4000)
    ),
    # Deliveries to read again: at `due`, or when `start` or `end` widen if they have rows `outside`.
    "retries": RecordTable(_columns(ints="delivery", times="due", bools="outside"), key=("delivery",), head_only=True),
    # Files that came while staging was full: `spilled`, `dropped`, or `readmitted` by a person.
    "overflow": RecordTable(
        _columns(texts="path table status policy by reason", ints="size mtime_ns", times="seen_ts"),
        key=("path", "table"),
    ),
    "banned": RecordTable(_columns(texts="content", ints="delivery"), key=("content",)),
    # An object has the channels' names of its own commit, or if it was made live again, of the commit `named`.
    "objects": RecordTable(
        _columns(
            ints="hour hour_end n_records size_bytes raw_bytes named footer_bytes",
            texts="key zone table sid hash_sha256 manifest_sha256 footer_sha256",
            times="t0 t1 changed_ts",
            bools="live",
        ),
        key=("key",),
        shard=_MONTH,
    ),
    # Objects that were retired in the commit `retired`, and are deleted once the mark `swept` reaches `recorded_ts`.
    # Without that time, the removal has been taken back.
    "removals": RecordTable(
        _columns(ints="hour retired", texts="key table", times="recorded_ts"), key=("key",), shard=_MONTH
    ),
    # What a device has in a window after a commit changed it between `first` and `last`. That commit is its version.
    "readings": RecordTable(
        _columns(ints="hour n_records", texts="sid cause", times="newest first last"), key=("hour", "sid"), shard=_WEEK
    ),
    # The window of each device's first value.
    "roster": RecordTable(_columns(texts="sid cause", ints="hour"), key=("sid",)),
    "windows": RecordTable(
        _columns(ints="hour n_original n_rejected n_devices n_absent", times="closed_ts", texts="pipeline_version"),
        shard=_MONTH,
    ),
    "absences": RecordTable(_columns(texts="sid", ints="hour hour_end"), shard=_MONTH),
    # One that has `sids` was held for an approval, and has only those devices' rows. Their owner is minus the delivery.
    "amendments": RecordTable(
        _columns(ints="amendment hour delivery arrival_hour n_new n_revised", texts="status decided_by reason sids"),
        key=("amendment",),
        shard=_MONTH,
    ),
    "events": RecordTable(
        _columns(ints="event voids", texts="sid channel action fields by reason", times="at recorded_ts")
    ),
    # A correction or a visit is voided by a second row of it, which says by whom, why and when.
    "corrections": RecordTable(
        _columns(ints="correction", texts="sid channel", times="start end", floats="offset drift_from drift_to")
        | _SIGNED,
        key=("correction",),
    ),
    "visits": RecordTable(
        _columns(ints="visit", texts="sid channel", times="at until", floats="reference found", bools="reset")
        | _SIGNED,
        key=("visit",),
    ),
    # The last reading from `floor` up to a visit that doesn't say what it found; empty if there is none.
    "visit_readings": RecordTable(_columns(ints="visit", times="floor ts", floats="value"), key=("visit",)),
    # The commit of another dataset that is borrowed from, with a row for each span that differs from the one before.
    "loans": RecordTable(
        _columns(texts="dataset event_id", ints="lent kept_from hour hour_end"),
        key=("dataset",),
        shard=("commit", 2000),
    ),
    "reviews": RecordTable(_columns(texts="sid channel by reason", times="start end recorded_ts", ints="verdict")),
    "acknowledgements": RecordTable(_columns(texts="finding by reason", times="until recorded_ts"), key=("finding",)),
    # An entry has a row for each device and channel. Its `action` is `approve`, `reopen` or `void`.
    "approvals": RecordTable(
        _columns(
            ints="approval voids n_pending n_flagged",
            texts="sid channel action by reason",
            times="start end recorded_ts",
        )
    ),
    # Where a table's numbers have `moved` from the approved ones, or no longer have. Later rows lie over earlier ones.
    "departures": RecordTable(_columns(texts="table sid channel", times="start end", bools="moved")),
    "repairs": RecordTable(
        _columns(
            texts="key table outcome text hash_sha256 by reason", ints="n_lost hour hour_end", times="recorded_ts"
        ),
        key=("key",),
    ),
    # A period of a derived table, computed from the snapshot `inputs`, of which it read hours `hour_from` to `hour_to`.
    "derivations": RecordTable(
        _columns(texts="table cause digest", ints="hour inputs cutoff hour_from hour_to n_records", bools="changed"),
        key=("table", "hour"),
        shard=_MONTH,
    ),
    # What a device has in a refined hour. `blank` lists the channels without a value, and the columns of the checks
    # that judged none of the values. Steps and spans are in microseconds, and a row with `n` = 0 is withdrawn.
    "profiles": RecordTable(
        _columns(ints="hour n least_step", texts="sid blank", times="first last"), key=("hour", "sid"), shard=_WEEK
    ),
    # Likewise, one hour's piece of a flagged stretch. Its readings lie on a grid of `step`. It `opens` the hour if no
    # value comes before it, and `next` is the time of the hour's value after it.
    "flags": RecordTable(
        _columns(
            ints="hour piece n n_failed step cadence max_gap",
            texts="sid channel checks",
            times="first last next",
            bools="opens",
        ),
        key=("hour", "sid", "channel", "piece"),
        shard=_WEEK,
    ),
}
