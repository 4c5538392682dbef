"""What the verbs that write give back."""

from dataclasses import dataclass, field

import polars as pl

from ..ledger.audit import Problem
from ..maintenance.repair.log import Mended


@dataclass(frozen=True)
class RunResult:
    """What a run did to one dataset. It began at the commit `since` and ended at `commit`."""

    dataset: str
    since: int
    commit: int
    n_files: int
    n_deliveries: int
    n_rows: int
    n_new: int
    n_revised: int
    n_duplicate: int
    n_rejected: int
    n_unreadable: int
    n_amendments: int
    n_pending: int
    n_closed: int
    # How many periods were recomputed, by table.
    recomputed: dict[str, int]
    # The cause, by delivery id.
    quarantined: dict[str, str]
    warnings: list[str]
    # After a dry run: the published numbers that would move, as `diff` gives them, with a `table` column.
    changes: pl.DataFrame | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Recorded:
    """The ids of what a person's command put on record, and the commit that it left the dataset at."""

    ids: list[str]
    commit: int
    # After a dry run: the published numbers that would move, as `diff` gives them, with a `table` column.
    changes: pl.DataFrame | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Repaired:
    """What a repair did, or in a dry run would do, and the `problems` that only a backup can mend."""

    mended: list[Mended]
    problems: list[Problem]
    commit: int
