"""Releases, as questions see them."""

from collections.abc import Iterator
from datetime import datetime

from ..ledger import Snapshot
from .finding import Finding


def as_of_release(head: Snapshot, name: str) -> Snapshot | None:
    """The snapshot that a release froze, if there is one of that name."""
    return None


def findings(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    yield from ()
