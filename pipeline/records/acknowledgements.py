"""A person's word that a finding needs nothing more."""

from collections.abc import Sequence
from datetime import datetime

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..model.errors import UsageError, nearest


def acknowledge(
    dataset: Dataset, names: Sequence[str], until: datetime | None, by: str, reason: str, kinds: dict[str, str]
) -> list[str]:
    """Acknowledges the findings with these ids, and all of these kinds. Gives their ids.

    `kinds` has the kind of each finding that needs a person or has been acknowledged, by its id.
    """

    def decide(snapshot: Snapshot, change: Change) -> list[str]:
        known = {*kinds, *kinds.values()}
        for name in names:
            if name not in known:
                hint = nearest(name, known) if known else "Nothing needs a person."
                raise UsageError(f"There is no finding `{name}` to acknowledge. {hint}")
        chosen = [finding for finding, kind in kinds.items() if finding in names or kind in names]
        signed = {"until": until, "by": by, "reason": reason, "recorded_ts": change.now}
        change.add("acknowledgements", [{"finding": finding} | signed for finding in chosen])
        return chosen

    return dataset.transact("acknowledge", decide, by, reason)
