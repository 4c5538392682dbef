"""Which releases are outdated."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from ..ledger import Snapshot
from ..model.commands import command
from ..model.time import iso, time_of
from ..query.releases import outdating, records
from ..rules.staleness import CAUSES
from .finding import Finding, finding_id


def outdated_releases(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    for name, record in records(snapshot).items():
        if (changes := outdating(snapshot, record)).height:
            causes = ", ".join(cause for cause in CAUSES[1:] if changes["cause"].str.contains(cause).any())
            last = time_of(changes.select(pl.col("hour").max()).item())
            text = f"Release {name} is outdated ({causes}), last in the window {iso(last)}. It stays as it was."
            remedy = command("diff", snapshot.dataset_name, "hourly", since=name)
            yield Finding("release", text, remedy, id=finding_id("release", name))
