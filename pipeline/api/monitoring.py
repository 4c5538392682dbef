"""The verbs for monitoring and for backpressure."""

from contextlib import suppress

from ..ingest.backpressure import backlog, readmit
from ..ingest.listing import listing
from ..model.errors import SettingsError, UsageError
from ..model.time import iso, parse_time
from ..monitoring.metrics import prometheus
from ..monitoring.status import current
from ..records.acknowledgements import acknowledge
from ..records.settings import adopt
from .project import Names, Time, Verbs, names, require_signature
from .results import Recorded


class ServiceVerbs(Verbs):
    def metrics(self, dataset: str | None = None) -> str:
        """The service levels, alarms and backlog of one dataset or all, in Prometheus's text format."""
        listed = ((each, listing(each.inbox, each.settings)) for each in self._project.each(dataset))
        states = [(current(each, inventory=found)[0], backlog(each, found)) for each, found in listed]
        return prometheus(self._project.settings.project, states)

    def backpressure(self, dataset: str) -> float:
        """How full staging is, from 0 to 1, by a listing of the inbox. Without a capacity it is 0."""
        opened = self._project.dataset(dataset)
        return min(1.0, backlog(opened).fill) if opened.settings.staging.capacity else 0.0

    def acknowledge(
        self, dataset: str, findings: Names, *, until: Time | None = None, by: str, reason: str
    ) -> Recorded:
        """Says that findings need no person, for good or `until` a time.

        Give their ids, or a kind or a sid for all that it has now.
        """
        if not (chosen := names(findings)):
            raise UsageError("Say which findings: give their ids, as `status` shows them.")
        require_signature(by, reason)
        end, opened = parse_time(until, "--until") if until else None, self._project.dataset(dataset)
        if end and end <= opened.clock():
            raise UsageError(f"--until: {iso(end)} has passed. Give a later time, or none.")
        # That the settings are refused can be acknowledged too.
        with suppress(SettingsError):
            adopt(opened)
        known = {each.id: (each.kind, each.sid) for each in current(opened)[1]}
        return Recorded(acknowledge(opened, chosen, end, by, reason, known), opened.head().number)

    def readmit(self, dataset: str, *, path: str | None = None, by: str, reason: str) -> Recorded:
        """Lets the dropped files in, or those that match a glob. The next run takes them; `ids` has their paths."""
        opened = self._project.signed(dataset, by, reason)
        return Recorded(readmit(opened, path, by, reason), opened.head().number)
