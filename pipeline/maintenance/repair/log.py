"""What a repair has done, for the person and for the ledger's table `repairs`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ...ledger import Change, Snapshot
from ...ledger.dataset import Dataset

Outcome = Literal["restored", "rebuilt", "lost", "undone"]


@dataclass(frozen=True)
class Mended:
    """One thing that was wrong. A file is `restored` if it has its very bytes again, and `rebuilt` if its rows.

    What is `lost` can't be read as it was. `n_lost` counts what today's tables lack for that.
    """

    key: str
    table: str
    outcome: Outcome
    text: str
    n_lost: int = 0
    hour: int | None = None
    hour_end: int | None = None
    # Of the file that stands in for a rebuilt one.
    hash_sha256: str | None = None


@dataclass
class Log:
    dataset: Dataset
    by: str
    reason: str
    done: list[Mended] = field(default_factory=list)

    def commit(self, decide: Callable[[Snapshot, Change], list[Mended]]) -> None:
        """Commits what `decide` puts in the change, with a record of what it says that it did."""

        def recorded(snapshot: Snapshot, change: Change) -> list[Mended]:
            mended, signed = decide(snapshot, change), {"by": self.by, "reason": self.reason, "recorded_ts": change.now}
            change.add("repairs", [vars(each) | signed for each in mended])
            return mended

        self.done += self.dataset.transact("repair", recorded, self.by, self.reason)
