"""A project as Dagster definitions: assets, checks, jobs, sensors and schedules."""

from .definitions import build_definitions

__all__ = ["build_definitions"]
