"""Definitions for upkeep."""

import dagster as dg

from .group import Group


def definitions(group: Group) -> dg.Definitions:
    return dg.Definitions()
