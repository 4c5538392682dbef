"""How the ledger's times stand to the clock."""

from datetime import datetime, timedelta

from ..ledger import Snapshot

# The clocks of two machines that write to one lake may differ by this much.
_SKEW = timedelta(minutes=15)


def ahead_by(snapshot: Snapshot, now: datetime) -> timedelta | None:
    """How far the last commit lies in the future, if that is more than clocks differ by."""
    return snapshot.ts - now if snapshot.ts - now > _SKEW else None
