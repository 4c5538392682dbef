"""The routes that put something on record. Each calls the verb of its command, and then recomputes what follows."""

import inspect
import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Request

from ..api import Lake
from ..api.project import project_of
from ..api.results import Recorded, Registered
from ..api.run import follow_up
from ..formats.cell_text import with_iso_times
from ..model.errors import SensorlakeError
from ..query.foresight import Glimpse, glimpsing
from . import entries
from .access import Approver, Caller, Editor
from .entries import Entry, Outcome
from .lakes import OpenLake, editing, gate

CHANGES_PER_TABLE = 1000
Verb = Callable[..., Recorded]


def _no_query(request: Request) -> None:
    """A `?dry_run=true` that went unheard would write."""
    if request.query_params:
        raise HTTPException(400, "Nothing was written. Give every field in the JSON body, and none in the URL.")


routes = APIRouter(prefix="/datasets/{dataset}", tags=["recording"], dependencies=[Depends(_no_query)])


@routes.post("/reviews")
def review(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Review) -> Outcome:
    """Overrule the checks on some readings. `clear` hands the word back."""
    return _record(Lake.review, caller, lake, dataset, entry, **{entry.verdict: True})


@routes.post("/corrections")
def correct(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Correction) -> Outcome:
    """Add an offset, or a drift that changes linearly, to the channel that corrects this one."""
    return _record(Lake.correct, caller, lake, dataset, entry)


@routes.post("/corrections/{id}/void")
def void_correction(caller: Editor, lake: OpenLake, dataset: str, id: str, entry: Entry) -> Outcome:
    """Withdraw a mistaken correction."""
    return _record(Lake.correct_void, caller, lake, dataset, entry, correction_ids=id)


@routes.post("/visits")
def visit(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Visit) -> Outcome:
    """Record what was true at a field visit."""
    return _record(Lake.visit_add, caller, lake, dataset, entry)


@routes.post("/visits/{id}/void")
def void_visit(caller: Editor, lake: OpenLake, dataset: str, id: str, entry: Entry) -> Outcome:
    """Withdraw a mistaken visit."""
    return _record(Lake.visit_void, caller, lake, dataset, entry, visit_ids=id)


@routes.post("/approvals")
def approve(caller: Approver, lake: OpenLake, dataset: str, entry: entries.Approval) -> Outcome:
    """Approve a range as it stands. A bare date means the local day."""
    return _record(Lake.approve, caller, lake, dataset, entry)


@routes.post("/reopenings")
def reopen(caller: Approver, lake: OpenLake, dataset: str, entry: entries.Range) -> Outcome:
    """Make what is approved in a range provisional again."""
    return _record(Lake.reopen, caller, lake, dataset, entry)


@routes.post("/approvals/{id}/void")
@routes.post("/reopenings/{id}/void")
def void_approval(caller: Approver, lake: OpenLake, dataset: str, id: str, entry: Entry) -> Outcome:
    """Withdraw a mistaken approval or reopening."""
    return _record(Lake.approval_void, caller, lake, dataset, entry, approval_id=id)


@routes.post("/device_events")
def device(caller: Editor, lake: OpenLake, dataset: str, entry: entries.DeviceEvent) -> Outcome:
    """Record what holds for a device from a time on, or that it is retired, suspended or resumed."""
    return _record(getattr(Lake, f"device_{entry.action}"), caller, lake, dataset, entry)


@routes.post("/device_events/{id}/void")
def void_device_event(caller: Editor, lake: OpenLake, dataset: str, id: str, entry: Entry) -> Outcome:
    """Withdraw a mistaken event."""
    return _record(Lake.device_void, caller, lake, dataset, entry, event_id=id)


@routes.post("/decisions")
def decide(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Decision) -> Outcome:
    """Accept or reject late data that is held."""
    return _record(Lake.decide, caller, lake, dataset, entry, accept=entry.verdict == "accept")


@routes.post("/retractions")
def retract(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Retraction) -> Outcome:
    """Take deliveries back, whole."""
    return _record(Lake.retract, caller, lake, dataset, entry)


@routes.post("/rereadings")
def reread(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Rereading) -> Outcome:
    """Read deliveries again under today's settings."""
    return _record(Lake.reread, caller, lake, dataset, entry)


@routes.post("/readmissions")
def readmit(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Readmission) -> Outcome:
    """Let dropped files in. The next run takes them."""
    return _record(Lake.readmit, caller, lake, dataset, entry)


@routes.post("/acknowledgements")
def acknowledge(caller: Editor, lake: OpenLake, dataset: str, entry: entries.Acknowledgement) -> Outcome:
    """Say that findings need no person, for good or until a time."""
    return _record(Lake.acknowledge, caller, lake, dataset, entry)


def _record(verb: Verb, caller: Caller, lake: Lake, dataset: str, entry: Entry, **more: Any) -> Outcome:
    given = entry.model_dump(exclude={"verdict", "action", "dry_run", "glimpse", "unmask"}, exclude_none=True)
    given |= more | {"by": caller.signature(entry.by)}
    takes = inspect.signature(verb).parameters
    if extra := sorted(given.keys() - takes.keys()):
        raise HTTPException(400, f"`{extra[0]}` doesn't go with this action. Leave it out.")
    if entry.glimpse and not entry.dry_run:
        raise HTTPException(400, "Nothing was written. `glimpse` goes only with `dry_run`.")
    if caller.unmasks(entry.unmask) and "unmask" in takes:
        given["unmask"] = True
    if not entry.dry_run:
        with editing(lake) as current:
            return _outcome(*_followed_up(current, dataset, verb(current, dataset, **given)))
    with gate(), glimpsing() if entry.glimpse else nullcontext(Glimpse()) as glimpse:
        tried = verb(lake, dataset, dry_run=True, **given) if "dry_run" in takes else _tried(verb, lake, dataset, given)
    return _outcome(tried, [], is_dry=True, is_partial=glimpse.is_partial)


def _followed_up(lake: Lake, dataset: str, recorded: Recorded) -> tuple[Recorded, list[str]]:
    """The entry is on record whatever happens now, so a failure must not make its author send it again."""
    project = project_of(lake)
    try:
        follow_up(project.each(None), dataset)
        return replace(recorded, commit=project.dataset(dataset).head().number), []
    except (SensorlakeError, OSError) as error:
        return recorded, [f"This is on record, but what follows from it waits for the next run: {error}"]


def _tried(verb: Verb, lake: Lake, dataset: str, given: dict[str, Any]) -> Recorded:
    """The dry run of a verb that moves no number, and so has none of its own."""
    project = project_of(lake)
    with project.forgetful_store() as store:
        recorded = verb(Lake(project.home, _clock=project.clock, _store=store), dataset, **given)
    return replace(recorded, commit=project.dataset(dataset).head().number)


def _outcome(recorded: Recorded, notes: list[str], *, is_dry: bool = False, is_partial: bool = False) -> Outcome:
    changes = pl.DataFrame({"table": []}) if recorded.changes is None else recorded.changes
    first = changes.filter(pl.int_range(pl.len()).over("table") < CHANGES_PER_TABLE)
    periods = ["table", "sid", "channel", "window"]
    return Outcome(
        ids=recorded.ids,
        commit=recorded.commit,
        notes=[*(recorded.notes if isinstance(recorded, Registered) else ()), *notes],
        changes=json.loads(with_iso_times(first).write_json()),
        n_changes=changes.height if is_dry else None,
        n_periods=dict(changes.unique(periods)["table"].value_counts().iter_rows()) if changes.height else {},
        is_partial=is_partial,
    )
