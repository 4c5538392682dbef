"""Findings in the UI's own terms: Markdown, with a link to the job that deals with each, its form filled in."""

import re
import shlex
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import yaml

from sensorlake.model.wording import counted
from sensorlake.monitoring.finding import SIGNED, Finding

from ..group import Group

_SHOWN = 50
# By job: its op if it has a form, and the command that it stands for. The groups are the form's fields.
_JOBS = [
    ("run", None, "run DATASET"),
    ("compact", None, "compact DATASET"),
    ("decide", "decision", r"decide DATASET --delivery (?P<delivery_id>\w+) --(?P<decision>accept|reject) SIGNED"),
    ("decide", "decision", "decide DATASET (?P<all_pending>--all) --(?P<decision>accept) SIGNED --dry-run"),
    ("retract", "retraction", r"retract DATASET (?P<delivery_id>\w+) SIGNED"),
    ("acknowledge", "acknowledgement", r"acknowledge DATASET (?P<finding_id>\S+) SIGNED"),
    ("retire", "retirement", r"device retire DATASET (?P<sid>.+) --at (?P<at>\S+) SIGNED"),
    ("readmit", "readmission", "readmit DATASET SIGNED"),
]


def described(group: Group, findings: Sequence[Finding]) -> str:
    """A paragraph for each of the first findings: what it is about, its cause and the way out."""
    paragraphs = [
        f"{as_text(each.text)} {way_out(group, each.command) if each.command else ''}".strip()
        + (f" *Acknowledged by {as_text(each.acknowledged)}*" if each.acknowledged else "")
        for each in findings[:_SHOWN]
    ]
    if (n_more := len(findings) - _SHOWN) > 0:
        paragraphs.append(f"There {'is' if n_more == 1 else 'are'} {counted(n_more, 'more', 'more')} of this kind.")
    return "\n\n".join(paragraphs)


def way_out(group: Group, command: str) -> str:
    """A link to the job that does what the command does, or else the command."""
    for job, op, pattern in _JOBS:
        if match := re.fullmatch("sensorlake " + pattern.replace("DATASET", r"\S+").replace("SIGNED", SIGNED), command):
            form: dict[str, Any] = {
                name: value.startswith("--") or shlex.split(value)[0] for name, value in match.groupdict().items()
            }
            config = {"ops": {group.named(op): {"config": form | {"by": "", "reason": ""}}}} if op else None
            setup = f"/setup?config={quote(yaml.safe_dump(config, sort_keys=False), safe='')}" if config else ""
            return f"[Launch the job `{group.named(job)}`](/guess/{group.named(job)}/playground{setup})."
    return f"In a terminal: `` {command} ``"


def as_text(words: str) -> str:
    """Markdown that shows the words as they are, such as a file's name. Only `code` keeps its meaning."""
    return re.sub(r"(`[^`\n]+`)|([\\`*_~<>\[\]&#|])", lambda found: found[1] or f"\\{found[2]}", words)
