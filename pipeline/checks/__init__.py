"""Quality checks. Each is a small value that knows its reach, and gives a column of QARTOD verdicts."""

from .base import Check
from .catalog import CHECKS, checks_of, reach_of
from .series import Series
from .validation import load_settings, vet
from .verdicts import verdicts

__all__ = ["CHECKS", "Check", "Series", "checks_of", "load_settings", "reach_of", "verdicts", "vet"]
