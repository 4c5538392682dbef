"""What needs a person, worst first, each with the requests that deal with it."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

import polars as pl
from fastapi import APIRouter, Response

from ...ledger import Snapshot
from ...model.ids import AMENDMENT, DELIVERY
from ...model.time import TICK, TIME, iso, time_of
from ...model.wording import counted
from ...monitoring.finding import Finding, finding_id
from ...monitoring.status import current
from ...query import flagged
from ...rules import coverage
from ...tables import approvals
from ...tables.windows import HELD
from ..lakes import gate
from .asking import Asked, Question, answer

routes = APIRouter()
_MOST_STRETCHES = 200


@dataclass(frozen=True)
class Action:
    """A request to a route of the HTTP interface, but for its signature. One that can be taken back needs no form."""

    label: str
    route: str
    body: dict[str, Any]
    key: str
    reason: str = ""
    at_once: bool = False


@dataclass(frozen=True)
class Item:
    """`group` is `alarm`, `stretch`, `notice` or `acknowledged`. The rest says where to look."""

    id: str
    group: str
    kind: str
    text: str
    command: str | None = None
    sids: list[str] = field(default_factory=list)
    channel: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    delivery: str | None = None
    line: int | None = None
    actions: list[Action] = field(default_factory=list)


@routes.get("/todo")
def todo(asked: Asked) -> Response:
    """The findings and the worst open stretches, of all devices or of one. `more` counts the stretches left out."""
    with gate():
        found, stretches = current(asked.dataset, asked.scope.mask)[1], _open_stretches(asked)
        # `suspect` only sums up the stretches.
        items = [_item(asked.snapshot, each, stretches) for each in found if each.kind != "suspect"]
    items = [each for each in items if not asked.scope.sids or asked.scope.sids[0] in each.sids]
    told = [(each.sid, each.channel, each.start) for each in found if each.kind == "failing"]
    told_of = pl.DataFrame(told, {"sid": pl.String, "channel": pl.String, "start": TIME}, orient="row")
    stretches = stretches.filter(~pl.col("is_approved")).join(told_of, told_of.columns, "anti", maintain_order="left")
    items += map(_stretch, stretches.head(_MOST_STRETCHES).iter_rows(named=True))
    items.sort(key=lambda each: ("alarm", "stretch", "notice", "acknowledged").index(each.group))
    return answer(items=[asdict(each) for each in items], more=max(0, stretches.height - _MOST_STRETCHES))


def _open_stretches(asked: Question) -> pl.DataFrame:
    """Those that failed first, and the longest of them first. An approver may have let all of one pass."""
    snapshot = asked.snapshot
    rows = flagged.stretches(snapshot, asked.scope.narrow(flagged.pieces(snapshot), None)).drop_nulls("open_from")
    first, stop = (pl.col(edge).cast(pl.Int64) for edge in ("open_from", "open_to"))
    last, early = (stop - snapshot.settings.cadence // TICK).clip(first), int(snapshot.settings.stamp == "end")
    begins, ends = (coverage.covered(rows, at - early, approvals.pieces(snapshot)) for at in (first, last))
    rows = rows.with_columns(is_approved=begins & ends)
    return rows.sort("n_failed", "n", "start", descending=True, maintain_order=True)


def _stretch(row: dict[str, Any]) -> Item:
    sid, channel, start, checks = row["sid"], row["channel"], row["start"], row["checks"].replace("+", ", ")
    kind, readings = "failed readings" if row["n_failed"] else "suspect readings", counted(row["n"], "reading")
    text = f"{sid}: {channel} has {readings} flagged by {checks}, from {iso(start)}."
    if (row["open_from"], row["open_to"]) != (start, row["end"]):
        text += f" The part from {iso(row['open_from'])} to {iso(row['open_to'])} has no review yet."
    item = Item(finding_id("stretch", sid, channel, start), "stretch", kind, text, None, [sid], channel)
    return _to_review(item, row)


def _to_review(item: Item, row: dict[str, Any]) -> Item:
    """The item points at just the part of a stretch that its verdicts are about."""
    body = {"sid": row["sid"], "channels": [row["channel"]], "start": iso(row["open_from"]), "end": iso(row["open_to"])}
    lead = f"flagged by {row['checks'].replace('+', ', ')}, and judged"
    actions = [
        Action("Reject", "reviews", body | {"verdict": "reject"}, "r", f"{lead} faulty", at_once=True),
        Action("Accept", "reviews", body | {"verdict": "accept"}, "a", f"{lead} sound", at_once=True),
    ]
    return replace(item, start=row["open_from"], end=row["open_to"], actions=actions)


def _item(snapshot: Snapshot, finding: Finding, stretches: pl.DataFrame) -> Item:
    group = "acknowledged" if finding.acknowledged else "alarm" if finding.alarm else "notice"
    text = finding.text + f" Acknowledged by {finding.acknowledged}" * bool(finding.acknowledged)
    place = [finding.sid] if finding.sid else [], finding.channel, finding.start, finding.end
    item = Item(finding.id, group, finding.kind, text, finding.command, *place)
    if finding.kind == "pending":
        item = _pending(snapshot, item)
    elif finding.kind == "quarantined":
        item = _quarantined(item)
    elif finding.kind == "gap" and finding.start:
        item = replace(item, actions=[*_absences(finding.sid, finding.start)])
    elif finding.kind == "failing":
        own = stretches.filter(sid=finding.sid, channel=finding.channel, start=finding.start)
        item = _to_review(item, own.row(0, named=True)) if own.height else item
    acknowledge = Action("Acknowledge", "acknowledgements", {"findings": [finding.id]}, "x")
    return replace(item, actions=[*item.actions, acknowledge]) if finding.alarm else item


def _pending(snapshot: Snapshot, item: Item) -> Item:
    """What was held for an approval can only be rejected, until that is reopened."""
    pending = HELD(snapshot).filter(status="pending")
    number = next((each for each in pending["delivery"].unique() if finding_id("pending", each) == item.id), None)
    if number is None:
        return item
    own = pending.filter(delivery=number).sort("hour")
    ids = own.select(AMENDMENT.column("amendment")).to_series()
    free = ids.filter(own["reason"].is_null())
    reject = Action("Reject", "decisions", {"amendment_ids": [*ids], "verdict": "reject"}, "r", "late, and faulty")
    accept = Action("Accept", "decisions", {"amendment_ids": [*free], "verdict": "accept"}, "a", "late, but sound")
    actions = [reject, accept] if len(free) else [reject]
    sids = json.loads(snapshot.table("deliveries", [number])["sids"][0] or "[]")
    end = time_of(own["hour"][-1] + 1)
    return replace(item, sids=sids, end=end, delivery=DELIVERY.spell(number), actions=actions)


def _quarantined(item: Item) -> Item:
    """Its command names the file's deliveries, and its text the line."""
    ids = [word for word in shlex.split(item.command or "")[3:] if re.fullmatch(rf"{DELIVERY.prefix}\d+", word)]
    if not ids:
        return item
    line = re.search(r", line (\d+)", item.text)
    give_up = Action("Give the file up", "retractions", {"delivery_ids": ids}, "g")
    return replace(item, delivery=ids[-1], line=int(line[1]) if line else None, actions=[give_up])


def _absences(sid: str | None, since: datetime) -> Iterator[Action]:
    for label, action, key in (("Suspend the device", "suspend", "s"), ("Retire the device", "retire", "g")):
        yield Action(label, "device_events", {"sid": sid, "action": action, "at": iso(since)}, key)
