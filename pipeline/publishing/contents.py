"""What a release holds: plain files, for a reader who has no sensorlake."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

import polars as pl
import yaml

from ..formats.writers import result_bytes
from ..generations.checksums import Json
from ..ledger import Snapshot
from ..model.errors import UsageError
from ..query.approved import Approved
from ..query.catalog import query
from ..query.releases import whole_days
from ..query.scope import Scope
from ..rules.fold import in_order
from ..tables import approvals, objects
from ..tables.catalog import hour_of_row, wanted
from ..tables.derived import Derived
from ..tables.storage import manifests

_RECORD_TABLES = ("device_states", "reviews", "windows", "gaps", "amendments", "approvals")
_DOI = re.compile(r"(?i:https?://(?:dx\.)?doi\.org/|doi:)?(10\.\d{4,9}(?:\.\d+)?/\S+)")
_APPROVED = "It has only approved data, as it was approved. A cell that is not approved is empty, as is its verdict.\n"
_README = """\
# {title}

Release {name} of {dataset}, from {start} up to {end}, as of commit {commit}.
Made by {by}: {reason}
{approved}
| File | Holds |
|---|---|
| `refined/` | calibrated readings; a `_qc` column is 1 pass, 2 not evaluated, 3 suspect, 4 fail or 9 missing |
| other folders | aggregates and other features, a folder for each table |
| `device_states.parquet`, `reviews.parquet` | instruments and calibrations; verdicts that people gave |
| `corrections.parquet`, `visits.parquet` | where a channel is corrected: offsets and drifts; comparisons in the field |
| `windows.parquet`, `gaps.parquet`, `amendments.parquet` | counts for each hour, silences, and late data |
| `approvals.parquet` | which series were approved, by whom, and as of which commit |
| `settings.json` | channels, units and checks |
| `CITATION.cff` | how to cite this |
| `manifest.json`, `SHA256SUMS` | the size and SHA-256 of every file |

Times are UTC. To check this folder, run `sha256sum -c SHA256SUMS` in it, or `sensorlake release verify FOLDER`.
"""


@dataclass(frozen=True)
class Citation:
    """What the citation file says beyond the release's own facts."""

    title: str | None = None
    authors: tuple[str, ...] = ()
    license: str | None = None
    doi: str | None = None

    def __post_init__(self) -> None:
        # A release never changes, so what would make its citation file invalid is refused beforehand.
        if self.license and not re.fullmatch(r"[A-Za-z0-9.+-]+|https?://\S+", self.license):
            raise UsageError(f"--license: `{self.license}` is no SPDX identifier. Write it like CC-BY-4.0, or a URL.")
        if self.doi and not _DOI.fullmatch(self.doi):
            raise UsageError(f"--doi: `{self.doi}` is no DOI. Write it like 10.5281/zenodo.1234.")


def tables(snapshot: Snapshot, hours: range, scope: Scope, max_rows: int) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """The table, the file's name and the rows of each Parquet file, one batch of rows at a time."""
    ledger = snapshot.below if isinstance(snapshot, Approved) else snapshot
    for table in (each for each in wanted(snapshot.settings) if ledger is snapshot or each.name in approvals.TABLES):
        periods = whole_days(snapshot, hours) if table.grain == "day" else hours
        for number, rows in enumerate(_batches(snapshot, table, periods, max_rows), 1):
            yield table.name, f"{table.name}/part-{number:05d}.parquet", scope.mask(rows, table.roles)
    for name in _RECORD_TABLES:
        yield name, f"{name}.parquet", query(ledger, name, scope)
    if any(channel.corrects for channel in snapshot.settings.channels.values()):
        yield "corrections", "corrections.parquet", query(ledger, "corrections", scope)
        # The visits before and after a time shape it too.
        yield "visits", "visits.parquet", query(ledger, "visits", replace(scope, start=None, end=None))


def as_parquet(snapshot: Snapshot, rows: pl.DataFrame) -> bytes:
    units = {name: channel.unit for name, channel in snapshot.settings.channels.items()}
    about = {"units": units, "descriptions": manifests.descriptions(snapshot.settings)}
    return b"".join(result_bytes("parquet", iter([rows]), about))


def texts(snapshot: Snapshot, facts: Json, citation: Citation, now: datetime) -> dict[str, str]:
    title = citation.title or f"{snapshot.dataset_id}, release {facts['name']}"
    cff = {
        "cff-version": "1.2.0",
        "message": "If you use these data, please cite them as below.",
        "type": "dataset",
        "title": title,
        "version": facts["name"],
        "date-released": now.date().isoformat(),
        "authors": [{"name": author} for author in citation.authors or (facts["by"],)],
        "abstract": f"Quality-flagged readings and aggregates from {facts['start']} up to {facts['end']}.",
        "license-url" if "://" in (citation.license or "") else "license": citation.license,
        "doi": citation.doi and _DOI.sub(r"\1", citation.doi),
    }
    return {
        "settings.json": json.dumps(snapshot.settings.stored(), indent=2) + "\n",
        "CITATION.cff": yaml.safe_dump({k: v for k, v in cff.items() if v}, sort_keys=False, allow_unicode=True),
        "README.md": _README.format(title=title, approved=_APPROVED * bool(facts.get("approvals")), **facts),
    }


def checksum_list(entries: list[Json]) -> str:
    """As `sha256sum` writes and reads it."""
    return "".join(f"{entry['sha256']}  {entry['name']}\n" for entry in entries)


def _batches(snapshot: Snapshot, table: Derived, hours: range, max_rows: int) -> Iterator[pl.DataFrame]:
    """At least one, so that an empty table still has its columns."""
    live = objects.live(snapshot, table.name, hours)
    live = live.with_columns(_batch=(pl.col("n_records").cum_sum() - pl.col("n_records")) // max_rows)
    if isinstance(snapshot, Approved):
        cuts = live.filter(pl.col("_batch") != pl.col("_batch").shift(), pl.col("hour") > hours.start)["hour"].unique()
        for start, stop in pairwise([hours.start, *cuts.sort(), hours.stop]):
            yield in_order(objects.read(snapshot, table.name, range(start, stop)).drop("_hour"), table.key)
        return
    where = objects.among(hours, hour_of_row(table.name, snapshot.settings))
    for batch in live.partition_by("_batch") or [live]:
        yield in_order(objects.load(snapshot, table.name, batch, where=where).drop("_hour"), table.key)
