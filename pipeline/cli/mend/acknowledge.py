"""`acknowledge`: a finding needs no person."""

from typing import Annotated

import typer

from ...model.wording import counted, some
from .. import options
from ..app import lake_of
from ..terminal import say


def acknowledge(
    context: typer.Context,
    dataset: options.Dataset,
    findings: Annotated[list[str], typer.Argument(metavar="FINDING...", help="An id from `status`, or a whole kind.")],
    by: options.By,
    reason: options.Reason,
    until: Annotated[str | None, typer.Option(metavar="T", help="From then on it needs a person again.")] = None,
) -> None:
    """Say that a finding needs no person, so that `status --check` passes."""
    recorded = lake_of(context).acknowledge(dataset, findings, until=until, by=by, reason=reason)
    say(f"Acknowledged {counted(len(recorded.ids), 'finding')} in commit {recorded.commit}: {some(recorded.ids)}.")
