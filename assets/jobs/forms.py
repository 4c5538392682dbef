"""The jobs that put a person's word on record. Each has a form in the Launchpad, with who and why."""

from collections.abc import Callable
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from sensorlake.api import Lake
from sensorlake.api.project import project_of
from sensorlake.api.results import Recorded
from sensorlake.model.errors import DamagedError, UsageError, nearest
from sensorlake.resources import LakeResource
from sensorlake.tables.devices import states_of

from ..group import RUN_TAGS, Group
from ..steps import plain_failures

_PROBLEMS_SHOWN = 20


class Signed(dg.Config):
    """What every form asks."""

    by: str = Field(description="Who does this; goes on record.")
    reason: str = Field(description="Why; goes on record.")


class Decision(Signed):
    decision: Literal["accept", "reject"] = Field(description="Whether the rows enter the published numbers.")
    amendment_ids: list[str] = Field(default=[], description="The amendments, as shown on the hour in `lake_raw`.")
    delivery_id: str | None = Field(default=None, description="Or: the held amendments of this delivery.")
    all_pending: bool = Field(default=False, description="Or: all that are pending.")


class ReviewForm(Signed):
    sid: str = Field(description="The device.")
    channels: list[str] = Field(default=[], description="The channels; all if left empty.")
    start: str = Field(description="From this time on, such as 2026-03-01T09:00:00Z.")
    end: str = Field(description="Up to, but without, this time.")
    verdict: Literal["accept", "reject", "clear"] = Field(description="`clear` leaves the readings to the checks.")


class Retraction(Signed):
    delivery_ids: list[str] = Field(description="The deliveries, such as d0000007.")


class Acknowledgement(Signed):
    finding_ids: list[str] = Field(description="The findings, or a kind for all findings of it.")
    until: str | None = Field(default=None, description="Until this time; for good if left empty.")


class Retirement(Signed):
    sid: str = Field(description="The device.")
    at: str = Field(description="From this time on, such as 2026-03-01T09:00:00Z.")


class Repair(Signed):
    dry_run: bool = Field(default=False, description="Only tell, in the run's log, what would be done.")


def definitions(group: Group) -> dg.Definitions:
    name = group.dataset

    def decide(lake: Lake, form: Decision) -> Recorded:
        """Accepts or rejects amendments that came past the lateness horizon."""
        chosen: dict[str, Any] = {"delivery": form.delivery_id, "all": form.all_pending}
        return lake.decide(name, form.amendment_ids, **chosen, accept=form.decision == "accept", **_signature(form))

    def review(lake: Lake, form: ReviewForm) -> Recorded:
        """Accepts or rejects readings, whatever the checks say."""
        _require_device(lake, name, form.sid)
        given = form.model_dump()
        given[given.pop("verdict")] = True
        return lake.review(name, **given)

    def retract(lake: Lake, form: Retraction) -> Recorded:
        """Takes a delivery back, or gives up a file that is in quarantine."""
        return lake.retract(name, form.delivery_ids, **_signature(form))

    def acknowledge(lake: Lake, form: Acknowledgement) -> Recorded:
        """Says that a finding needs no person, so that its check passes."""
        return lake.acknowledge(name, form.finding_ids, until=form.until, **_signature(form))

    def retire(lake: Lake, form: Retirement) -> Recorded:
        """Says that a device is gone, so that its silence is no gap."""
        _require_device(lake, name, form.sid)
        return lake.device_retire(name, form.sid, at=form.at, **_signature(form))

    def readmit(lake: Lake, form: Signed) -> Recorded:
        """Lets in the files that were dropped because staging was full."""
        return lake.readmit(name, **_signature(form))

    def repair(lake: Lake, form: Repair) -> Recorded:
        """Rebuilds what is damaged or missing, and undoes what a wrong clock did. It fails unless all is then well."""
        result, log = lake.repair(name, dry_run=form.dry_run, **_signature(form)), dg.get_dagster_logger()
        for each in result.mended:
            log.info("%s%s", "A repair would give: " * form.dry_run, each.text)
        if result.problems:
            raise DamagedError("\n".join(map(str, result.problems[:_PROBLEMS_SHOWN])))
        return Recorded([], result.commit)

    ops: dict[str, Callable[[Lake, Any], Recorded]] = {
        "decision": decide,
        "verdict": review,
        "retraction": retract,
        "acknowledgement": acknowledge,
        "retirement": retire,
        "readmission": readmit,
        "mending": repair,
    }
    return dg.Definitions(jobs=[_job(group, op, act) for op, act in ops.items()])


def _job(group: Group, op: str, act: Callable[[Lake, Any], Recorded]) -> dg.JobDefinition:
    """It takes its name, its description and its form from the function."""
    form = act.__annotations__["form"]

    @dg.op(name=group.named(op), config_schema=form.to_config_schema())
    def record(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        with plain_failures():
            recorded = act(lake.open(), form(**context.op_config))
        for note in getattr(recorded, "notes", ()):
            context.log.warning(note)
        context.log.info("The lake is at commit %d. %s", recorded.commit, ", ".join(recorded.ids))

    graph = dg.GraphDefinition(name=group.named(act.__name__), node_defs=[record])
    return graph.to_job(description=f"{act.__doc__} Fill in the form in the Launchpad.", tags=RUN_TAGS)


def _signature(form: Signed) -> dict[str, Any]:
    return {"by": form.by, "reason": form.reason}


def _require_device(lake: Lake, dataset: str, sid: str) -> None:
    """A command only warns, since an entry may come before its device. Nobody reads the log of a run that succeeds."""
    head = project_of(lake).dataset(dataset).head()
    known = {*head.table("roster")["sid"], *(state.sid for state in states_of(head))}
    if known and sid not in known:
        raise UsageError(f"{dataset} has no device `{sid}`, so nothing was recorded. {nearest(sid, known)}")
