"""The way back from damage and from a wrong clock. No commit is deleted, and what is done goes on record."""

from ...ledger.dataset import Dataset
from . import clock, commits, damage
from .log import Log, Mended


def repair(dataset: Dataset, by: str, reason: str) -> list[Mended]:
    """Mends what it can, and gives what it did. If it is cut short, the next one goes on from there."""
    log = Log(dataset, by, reason)
    commits.mend(log)
    # What a wrong clock let expire may have to be rebuilt, and reopening windows needs sound objects.
    clock.set_back(log)
    damage.mend(log)
    clock.reopen(log)
    return log.done
