"""What the reader of a table should know beside its rows."""

from collections.abc import Iterator

from ..model.wording import some
from ..query.catalog import TABLES
from ..query.devices import unknown_devices
from .project import AsOf, Names, Time, names, project_of
from .query import QueryVerbs


def of_approved(
    lake: QueryVerbs, dataset: str, sid: Names, channel: Names, start: Time | None, end: Time | None, as_of: AsOf
) -> Iterator[str]:
    """That no data is approved, or that today's numbers differ."""
    rows = lake.query(dataset, "approvals", sid=sid, channel=channel, start=start, end=end, as_of=as_of)
    if (rows["status"] == "reopened").all():
        yield f"Nothing is approved there. `sensorlake query {dataset} approvals` lists what is."
    elif ids := rows.filter(status="outdated")["approval_id"].unique().sort().to_list():
        yield f"Outdated: {some(ids)}. These are the numbers that were approved, and today's differ."


def of_devices(lake: QueryVerbs, dataset: str, table: str, sids: Names, n_rows: int) -> Iterator[str]:
    """A misspelt device must not pass for a silent one, nor the whole network for one device."""
    if sids and not TABLES[table].by_device:
        yield f"`{table}` has no rows by device, so --sid doesn't narrow it."
    elif sids and not n_rows:
        yield from unknown_devices(project_of(lake).dataset(dataset).head(), names(sids))
