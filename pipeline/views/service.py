"""Service levels."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from ..ledger import Snapshot
from .finding import Finding

TABLES: dict[str, Any] = {}


def levels(snapshot: Snapshot, now: datetime) -> dict[str, Any]:
    return {}


def findings(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    yield from ()
