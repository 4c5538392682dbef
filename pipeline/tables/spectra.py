"""The spectra tables."""

from .derived import Derived

TABLES: tuple[Derived, ...] = ()
