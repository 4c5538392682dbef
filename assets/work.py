"""What a dataset's runs would find to do. It is asked of the inbox and the ledger each time."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from sensorlake.ingest import closing
from sensorlake.ingest.listing import listing, waiting
from sensorlake.ingest.revisions.reread import due_retries
from sensorlake.ledger import marks
from sensorlake.ledger.dataset import Dataset
from sensorlake.model.ids import sha256
from sensorlake.model.time import runs
from sensorlake.model.wording import counted
from sensorlake.records.settings import is_in_force
from sensorlake.tables import loans, staleness
from sensorlake.tables.catalog import DERIVED

from .group import DAILY, FILLED, Group, asset_of, ranged

_SCHEDULE_LEAD = timedelta(minutes=2)
_HOURS_PER_RUN = 240
# Beyond this, Dagster's bookkeeping would keep the results waiting for long.
_MOST_HOURS_BY_PARTITION = 31 * 24


@dataclass(frozen=True)
class Work:
    """A run of one of a dataset's jobs."""

    job: str
    what: str
    tags: dict[str, str] = field(default_factory=dict)


_WHOLE = Work("run", "all that is stale")


def arrivals(dataset: Dataset) -> list[Work]:
    """The ingest that is needed, if any."""
    snapshot = dataset.head()
    if not is_in_force(snapshot, dataset.resolve(dataset.settings)):
        return [Work("ingest", "changed settings")]
    found = listing(dataset.inbox, snapshot.settings)
    if bool(found.unlisted) != snapshot.mark(marks.UNLISTED) and snapshot.mark(marks.STORED):
        return [Work("ingest", counted(len(found.unlisted), "unlisted folder"))]
    files = [listed.entry for listed in waiting(snapshot, found.files)]
    if files or snapshot.mark(marks.INGESTING) is not None or due_retries(snapshot, dataset.clock()).height:
        return [Work("ingest", f"{counted(len(files), 'file')} {sha256(repr(files).encode())[:16]}")]
    return []


def backlog(group: Group, dataset: Dataset) -> list[Work]:
    """The runs for what is stale, newest first. Days and estimates wait until the hours are done."""
    stale = _stale(dataset)
    if hours := stale["lake_raw"] | stale["lake_refined"] | stale["lake_feature"]:
        needed = _of_hours(group, "hours", hours)
    elif stale[FILLED] and FILLED not in group.partitioned:
        # `fill` was set after the definitions were loaded.
        needed = [_WHOLE]
    else:
        needed = _of_days(group, stale[DAILY]) + _of_hours(group, "fill", stale[FILLED])
    return [_WHOLE] if _WHOLE in needed else needed


def is_up_to_date(dataset: Dataset) -> bool:
    return not any(_stale(dataset).values()) and not arrivals(dataset)


def _stale(dataset: Dataset) -> defaultdict[str, set[int]]:
    """By asset, the hours, or the days by their first hours."""
    snapshot, stale = dataset.head(), defaultdict[str, set[int]](set)
    for name, periods in staleness.all_stale(loans.renewed(snapshot)).items():
        stale[asset_of(DERIVED[name])].update(periods["hour"])
    # The schedule closes the latest hour. What it has missed is caught up here.
    stale["lake_raw"].update(*closing.due(snapshot, dataset.clock() - _SCHEDULE_LEAD * bool(snapshot.closed)))
    return stale


def _of_hours(group: Group, job: str, hours: set[int]) -> list[Work]:
    shown = group.shown()
    if len(hours) > _MOST_HOURS_BY_PARTITION or any(hour not in shown for hour in hours):
        return [_WHOLE]
    spans = [span[-_HOURS_PER_RUN:] for span in reversed(runs(hours))]
    return [_range(job, group.partition(span[0]), group.partition(span[-1])) for span in spans]


def _of_days(group: Group, days: set[int]) -> list[Work]:
    dates = group.shown_days() if days else {}
    if days - dates.keys():
        return [_WHOLE]
    names, spans = list(dates.values()), runs(at for at, hour in enumerate(dates) if hour in days)
    return [_range("days", names[span[0]], names[span[-1]]) for span in reversed(spans)]


def _range(job: str, first: str, last: str) -> Work:
    return Work(job, first if first == last else f"{first} to {last}", ranged(first, last))
