"""A channel's checks: as they are, as `suggest` would have them, on trial, and saved."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any

import polars as pl
from fastapi import APIRouter, Response
from pydantic import BaseModel

from ...api.project import project_of, require_signature
from ...api.run import follow_up
from ...checks import CHECKS
from ...checks.catalog import checks_of, spelled_out
from ...exports.verdicts import verdict_columns
from ...ledger import Snapshot
from ...model.errors import ConflictError, UsageError, nearest
from ...model.flags import Flag
from ...records.settings import adopt
from ...settings import FILE_NAME, Channel
from ...suggestions import marks, tuning
from ...suggestions.settings_file import SettingsFile
from ...suggestions.suggestion import suggestions
from ..access import Editor
from ..lakes import OpenLake, editing, gate
from . import blocks
from .asking import Asked, Question, answer
from .lines import Slots, drawn

routes = APIRouter(prefix="/checks")


class Trial(BaseModel, extra="forbid"):
    edits: dict[str, dict[str, Any] | None]


class SignedEdits(Trial):
    # The checks as their editor saw them.
    seen: dict[str, dict[str, Any]]
    by: str | None = None
    reason: str


@routes.get("")
def present(asked: Asked) -> Response:
    """The channel's `checks`, and the `kinds` that there are: what each flags, and the options that it needs."""
    kinds = {
        kind: {
            "about": (check.__doc__ or "").strip().split("\n\n")[0],
            "needs": [name for name, field in check.model_fields.items() if field.is_required()],
        }
        for kind, check in CHECKS.items()
    }
    return answer(checks=_spelled(asked.dataset.settings.channels[_channel(asked)]), kinds=kinds)


@routes.get("/suggested")
def suggested(asked: Asked) -> Response:
    """What `suggest` proposes, from all devices' history."""
    ours = marks.untouched(_file(asked), asked.dataset.name, asked.dataset.settings)
    scope = replace(asked.scope, sids=(), channels=(_channel(asked),), start=None, end=None)
    with gate():
        found = suggestions(asked.dataset, asked.snapshot, scope, ours)
    return answer(**asdict(found.channels[0]))


@routes.post("/trial")
def trial(asked: Asked, body: Trial, slots: Slots = 1200) -> Response:
    """The line with the flags that the edited checks would give, and by check how many it flags `now` and `then`."""
    (_, channel), file, dataset = asked.series, _edited(asked, body), asked.dataset
    settings = dataset.resolve(file.loaded().datasets[dataset.name])
    tried, now, then = tuning.under(asked.snapshot, settings, channel), Counter[str](), Counter[str]()
    with gate():
        for _ in _counted(asked.snapshot, channel, blocks.batches(asked, "refined"), now):
            pass
        rows = _counted(tried, channel, tuning.judged(tried, asked.scope, dataset.rows_per_batch), then)
        line = drawn(replace(asked, snapshot=tried), rows, slots)
    return answer(line=line, now=now, then=then)


@routes.post("")
def save(caller: Editor, lake: OpenLake, asked: Asked, body: SignedEdits) -> Response:
    """Puts the edits in the settings file and on record, signed, and recomputes."""
    require_signature(by := caller.signature(body.by), body.reason)
    with editing(lake) as current:
        project, name = project_of(current), asked.dataset.name
        now = _spelled(project.dataset(name).settings.channels[_channel(asked)])
        if overtaken := [check for check in body.edits if now.get(check) != body.seen.get(check)]:
            raise ConflictError(f"Somebody has changed `{overtaken[0]}` meanwhile. Nothing was saved; reload the page.")
        # What else has changed in the file is not this person's doing.
        adopt(project.dataset(name))
        _edited(asked, body).save()
        project.reload()
        adopt(project.dataset(name), by, body.reason)
        follow_up(project.each(None), name)
    return answer(commit=project.dataset(name).head().number)


def _channel(asked: Question) -> str:
    name, known = "".join(asked.scope.channels), asked.dataset.settings.channels
    if name not in known:
        raise UsageError(f"There is no channel `{name}`. {nearest(name, known)}")
    if name in asked.scope.mask.channels:
        raise UsageError(f"`{name}` is personal data, and its limits would give its values away.")
    return name


def _spelled(channel: Channel) -> dict[str, dict[str, Any]]:
    return {name: spelled_out(name, given) for name, given in channel.checks.items()}


def _file(asked: Question) -> SettingsFile:
    return SettingsFile(asked.project.home / FILE_NAME)


def _edited(asked: Question, body: Trial) -> SettingsFile:
    tuning.edit(file := _file(asked), asked.dataset.name, _channel(asked), body.edits)
    if asked.scope.mask:
        # An expression could otherwise tell a masked channel's values by the flags that it gives.
        channels = file.loaded().datasets[asked.dataset.name].channels
        edited = [each for name, each in checks_of(channels[_channel(asked)]).items() if name in body.edits]
        read = {name for each in edited for check in each.variants for name in check.reads(channels)}
        if hidden := read & asked.scope.mask.channels:
            raise UsageError(f"`{min(hidden)}` is personal data, and a check on it would give its values away.")
    return file


def _counted(
    snapshot: Snapshot, channel: str, batches: Iterable[pl.DataFrame], counts: Counter[str]
) -> Iterator[pl.DataFrame]:
    """Passes the batches on, and adds up how many readings each check flags."""
    columns, flags = verdict_columns(snapshot.settings, channel), [Flag.SUSPECT.value, Flag.FAIL.value]
    for rows in batches:
        counts.update({name: int(rows[column].is_in(flags).sum()) for name, column in columns.items()})
        yield rows
