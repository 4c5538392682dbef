"""Starting a project from its files."""

import warnings
from pathlib import Path
from typing import Literal

from ..onboarding.proposal import Files, propose
from . import Lake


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
    proposal = propose(directory, files, timezone=timezone, name=name, date_order=date_order)
    proposal.write()
    for problem in proposal.skipped:
        warnings.warn(problem, stacklevel=2)
    return Lake(directory)
