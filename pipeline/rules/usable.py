"""Which refined readings count. The rows have their states attached."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import polars as pl

from ..model.flags import Flag
from ..settings import Channel, DatasetSettings
from .states import State, of_content


def used(name: str, settings: DatasetSettings, states: Sequence[State]) -> pl.Expr:
    """Whether aggregates use a channel's reading."""
    channel = settings.channels[name]
    needs = [pl.col(f"{name}_qc") != code for code in (*settings.exclude_flags, Flag.MISSING.value)]
    if channel.kind == "direction":
        needs.append(is_bearing(name, channel, partial(of_content, states)))
    return pl.all_horizontal(needs)


def is_bearing(name: str, channel: Channel, fact: Callable[[Any, pl.DataType], pl.Expr]) -> pl.Expr:
    """Whether a number can be a direction, unlike a code such as 990. A calibration may have turned it past north."""
    is_calibrated = fact(lambda content: "calibration" in content.get("probes", {}).get(name, ()) or None, pl.Boolean())
    is_turned, value = is_calibrated.fill_null(False) | bool(channel.correction), pl.col(name)
    return (value.is_between(-180, 360.5) | (is_turned & value.is_between(-360, 720))).fill_null(False)
