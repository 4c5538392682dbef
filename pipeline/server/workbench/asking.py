"""What the pages ask about, and the form of the answers."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import Depends, Query, Response

from ...api.project import Project, project_of
from ...exports.batches import require_devices
from ...ledger import Snapshot
from ...ledger.dataset import Dataset
from ...model.errors import UsageError
from ...model.time import micros
from ...query.scope import Scope
from ..access import Viewer
from ..lakes import OpenLake


@dataclass(frozen=True)
class Question:
    project: Project
    dataset: Dataset
    snapshot: Snapshot
    scope: Scope
    unmask: bool

    @property
    def series(self) -> tuple[str, str]:
        """The one device and channel that it is about."""
        if not (self.scope.sids and self.scope.channels):
            raise UsageError("Choose a device and a channel.")
        require_devices(self.snapshot, self.scope)
        return self.scope.sids[0], self.scope.channels_of(self.snapshot)[0]

    @property
    def span(self) -> tuple[datetime, datetime]:
        if not (self.scope.start and self.scope.end and self.scope.start < self.scope.end):
            raise UsageError("Choose a range of time that ends after it starts.")
        return self.scope.start, self.scope.end


def _question(
    caller: Viewer,
    lake: OpenLake,
    dataset: str,
    sid: str | None = None,
    channel: str | None = None,
    start: Annotated[str | None, Query(alias="from")] = None,
    end: Annotated[str | None, Query(alias="to")] = None,
    as_of: str | None = None,
    unmask: bool = False,
) -> Question:
    project = project_of(lake)
    snapshot, scope = project.view(dataset, as_of, sid, channel, start, end, unmask=caller.unmasks(unmask))
    return Question(project, project.dataset(dataset), snapshot, scope, unmask)


Asked = Annotated[Question, Depends(_question)]


def answer(**values: Any) -> Response:
    """JSON, with times in milliseconds since 1970, as browsers count them."""
    text = json.dumps(values, separators=(",", ":"), allow_nan=False, default=lambda time: micros(time) / 1000)
    return Response(text, media_type="application/json")
