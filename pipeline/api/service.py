"""The verbs for monitoring and for backpressure."""

from ..stages.backpressure import backlog, readmit
from ..views.metrics import prometheus
from ..views.status import status
from .outcomes import Recorded
from .project import Project


class ServiceVerbs(Project):
    def metrics(self, dataset: str | None = None) -> str:
        """The service levels, alarms and backlog of one dataset or all, in Prometheus's text format."""
        states = [(status(each.head(), self._clock()), backlog(each)) for each in self._each(dataset)]
        return prometheus(self._settings.project, states)

    def backpressure(self, dataset: str) -> float:
        """How full staging is, from 0 to 1, by a listing of the inbox. Without a capacity it is 0."""
        opened = self._dataset(dataset)
        return min(1.0, backlog(opened).fill) if opened.settings.staging.capacity else 0.0

    def readmit(self, dataset: str, *, path: str | None = None, by: str, reason: str) -> Recorded:
        """Lets the dropped files in, or those that match a glob. The next run takes them; `ids` has their paths."""
        opened = self._signed(dataset, by, reason)
        return Recorded(readmit(opened, path, by, reason), opened.head().number)
