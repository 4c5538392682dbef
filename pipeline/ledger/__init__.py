"""The only truth about a dataset: numbered, immutable, hash-chained commits, and the state that they add up to."""

from . import marks
from .change import Change
from .commit import Commit
from .log import Ledger
from .snapshot import Snapshot

__all__ = ["Change", "Commit", "Ledger", "Snapshot", "marks"]
