"""The drift tables."""

from .derived import Derived

TABLES: tuple[Derived, ...] = ()
