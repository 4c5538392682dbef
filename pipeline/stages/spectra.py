"""Gathering the inputs of the spectra tables."""

from typing import Any

COMPUTE: dict[str, Any] = {}
