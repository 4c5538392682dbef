"""The way back from damage and from a wrong clock. No commit is deleted, and what is done goes on record."""

from ...ledger.audit import Problem
from ...ledger.dataset import Dataset
from ..verify import verify
from . import clock, commits, damage
from .log import Log, Mended


def repair(dataset: Dataset, problems: list[Problem], by: str, reason: str) -> list[Mended]:
    """Mends what it can of what `verify` found, and gives what it did. The next one goes on if it is cut short."""
    log = Log(dataset, by, reason)
    commits.mend(log, problems)
    # What a wrong clock let expire may have to be rebuilt, and reopening windows needs sound objects.
    clock.set_back(log)
    damage.mend(log, verify(dataset).problems if log.done else problems)
    clock.reopen(log)
    return log.done
