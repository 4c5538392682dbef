"""Dagster resources: the lake, its inbox and the clock."""

from .clock import ClockResource
from .lake import LakeResource

__all__ = ["ClockResource", "LakeResource"]
