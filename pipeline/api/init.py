"""Starting a project from its files."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..ledger.dataset import Progress
from ..model.time import system_clock
from . import Lake

if TYPE_CHECKING:
    from ..onboarding.proposal import Proposal

Files = str | Path | Iterable[str | Path]


def init(
    directory: str | Path,
    files: Files,
    *,
    timezone: str | None = None,
    name: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
) -> Lake:
    """Writes settings that read these files, folders or globs where they lie, and opens the project.

    Settings that exist are never replaced. A file that holds no readings is passed over with a warning.
    """
    proposal = proposal_for(directory, files, timezone=timezone, name=name, date_order=date_order)
    proposal.write()
    for problem in proposal.skipped:
        warnings.warn(problem, stacklevel=2)
    return Lake(directory)


def proposal_for(
    directory: str | Path,
    files: Files,
    *,
    timezone: str | None = None,
    name: str | None = None,
    date_order: str | None = None,
    progress: Progress | None = None,
) -> "Proposal":
    """The settings that `init` would write."""
    from ..onboarding.proposal import propose

    given = [files] if isinstance(files, str | Path) else list(files)
    now = system_clock()
    return propose(Path(directory), given, now, timezone=timezone, name=name, date_order=date_order, progress=progress)
