"""Definitions for service."""

import dagster as dg

from .group import Group


def definitions(group: Group) -> dg.Definitions:
    return dg.Definitions()
