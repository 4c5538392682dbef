"""The verbs for monitoring and for backpressure."""

from ..ingest.backpressure import backlog, readmit
from ..ledger.dataset import Dataset
from ..model.errors import UsageError
from ..model.time import parse_time
from ..monitoring.metrics import prometheus
from ..monitoring.status import current
from ..records.acknowledgements import acknowledge
from .project import Names, Time, Verbs, names
from .results import Recorded


class ServiceVerbs(Verbs):
    def metrics(self, dataset: str | None = None) -> str:
        """The service levels, alarms and backlog of one dataset or all, in Prometheus's text format."""
        states = [(current(each)[0], backlog(each)) for each in self._project.each(dataset)]
        return prometheus(self._project.settings.project, states)

    def backpressure(self, dataset: str) -> float:
        """How full staging is, from 0 to 1, by a listing of the inbox. Without a capacity it is 0."""
        opened = self._project.dataset(dataset)
        return min(1.0, backlog(opened).fill) if opened.settings.staging.capacity else 0.0

    def acknowledge(
        self, dataset: str, findings: Names, *, until: Time | None = None, by: str, reason: str
    ) -> Recorded:
        """Says that findings need no person, for good or `until` a time. Give their ids, or a kind for all of it."""
        if not (chosen := names(findings)):
            raise UsageError("Say which findings: give their ids, as `status` shows them.")
        end, opened = parse_time(until, "--until") if until else None, self._project.signed(dataset, by, reason)
        return Recorded(acknowledge(opened, chosen, end, by, reason, _open_findings(opened)), opened.head().number)

    def readmit(self, dataset: str, *, path: str | None = None, by: str, reason: str) -> Recorded:
        """Lets the dropped files in, or those that match a glob. The next run takes them; `ids` has their paths."""
        opened = self._project.signed(dataset, by, reason)
        return Recorded(readmit(opened, path, by, reason), opened.head().number)


def _open_findings(dataset: Dataset) -> dict[str, str]:
    """One that is about no particular thing, such as a missed objective, would stay hidden however it went on."""
    found = current(dataset)[1]
    return {each.id: each.kind for each in found if (each.alarm or each.acknowledged) and each.id != each.kind}
