"""Gathering the inputs of the drift tables."""

from typing import Any

COMPUTE: dict[str, Any] = {}
