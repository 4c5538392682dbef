"""Findings in the UI's own terms: Markdown, with a link to the job that deals with each, its form filled in."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import yaml

from sensorlake.monitoring.finding import Finding

from ..group import Group

_SHOWN = 50


@dataclass(frozen=True)
class _Job:
    """A job, and the form of its `op`. A command's words fill `fields` in turn, and any more fill the list `rest`."""

    name: str
    op: str | None = None
    fields: tuple[str, ...] = ()
    rest: str | None = None
    # By option its field, and by flag what it sets.
    options: dict[str, str] = field(default_factory=dict)
    flags: dict[str, dict[str, Any]] = field(default_factory=dict)


# By the verb that each job stands for.
_JOBS = {
    "run": _Job("run"),
    "compact": _Job("compact"),
    "repair": _Job("repair", "mending"),
    "readmit": _Job("readmit", "readmission"),
    "retract": _Job("retract", "retraction", rest="delivery_ids"),
    "acknowledge": _Job("acknowledge", "acknowledgement", rest="finding_ids"),
    "device retire": _Job("retire", "retirement", ("sid",), options={"--at": "at"}),
    "decide": _Job(
        "decide",
        "decision",
        rest="amendment_ids",
        options={"--delivery": "delivery_id"},
        flags={"--all": {"all_pending": True}, "--dry-run": {}}
        | {f"--{w}": {"decision": w} for w in ("accept", "reject")},
    ),
    "review": _Job(
        "review",
        "verdict",
        ("sid",),
        "channels",
        {"--from": "start", "--to": "end"},
        {f"--{word}": {"verdict": word} for word in ("accept", "reject", "clear")},
    ),
}


def described(group: Group, findings: Sequence[Finding]) -> str:
    """A paragraph for each of the first findings: what it is about, its cause and the way out."""
    paragraphs = [
        f"{as_text(each.text)} {way_out(group, each.command) if each.command else ''}".strip()
        + (f" *Acknowledged by {as_text(each.acknowledged)}*" if each.acknowledged else "")
        for each in findings[:_SHOWN]
    ]
    if (n_more := len(findings) - _SHOWN) > 0:
        paragraphs.append(f"And {n_more:,} more of this kind.")
    return "\n\n".join(paragraphs)


def way_out(group: Group, command: str) -> str:
    """A link to the job that does what the command does, or else the command."""
    verb = next((verb for verb in _JOBS if command.startswith(f"sensorlake {verb} ")), None)
    if verb is None or (form := _form(_JOBS[verb], shlex.split(command)[1 + len(verb.split()) :])) is None:
        return f"In a terminal: `` {command} ``"
    job, setup = _JOBS[verb], ""
    if job.op:
        config = {"ops": {group.named(job.op): {"config": form | {"by": "", "reason": ""}}}}
        setup = f"/setup?config={quote(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), safe='')}"
    return f"[Launch the job `{group.named(job.name)}`](/guess/{group.named(job.name)}/playground{setup})."


def _form(job: _Job, words: list[str]) -> dict[str, Any] | None:
    """None if the command has an option that the form has no field for."""
    form, arguments, left = dict[str, Any](), list[str](), iter(words)
    options = job.options | {"--by": "by", "--reason": "reason"}
    for word in left:
        if word in options:
            form[options[word]] = next(left)
        elif word in job.flags:
            form |= job.flags[word]
        elif word == "--":
            arguments += left
        elif word.startswith("--"):
            return None
        else:
            arguments.append(word)
    # The first is the dataset.
    given, rest = arguments[1:], arguments[1 + len(job.fields) :]
    return dict(zip(job.fields, given, strict=False)) | ({job.rest: rest} if job.rest and rest else {}) | form


def as_text(words: str) -> str:
    """Markdown that shows the words as they are, such as a file's name. Only `code` keeps its meaning."""
    return re.sub(r"(`[^`\n]+`)|([\\`*_~<>\[\]&#|])", lambda found: found[1] or f"\\{found[2]}", words)
