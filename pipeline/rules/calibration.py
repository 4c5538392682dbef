"""From a file's number to a refined value: the calibration first, then the unit."""

from collections.abc import Sequence

import polars as pl

from ..model.arithmetic import divided
from ..settings import Channel
from .fold import unit_column
from .states import State, of_state


def refined_value(rows: pl.DataFrame, name: str, channel: Channel, states: Sequence[State]) -> pl.Expr:
    """A channel's values, for rows with their states attached."""
    if channel.kind == "text":
        return pl.col(name)
    value = _calibrated(name, states)
    converted = _converted(value, *channel.conversion(None))
    if channel.source_unit is None and unit_column(name) in rows.columns:
        for unit in rows[unit_column(name)].drop_nulls().unique():
            stated = pl.col(unit_column(name)) == unit
            converted = pl.when(stated).then(_converted(value, *channel.conversion(unit))).otherwise(converted)
    return converted.alias(name)


def _calibrated(name: str, states: Sequence[State]) -> pl.Expr:
    terms = {id(state): state.probe(name).get("calibration") or [] for state in states}

    def coefficient(power: int) -> pl.Expr:
        return of_state(states, lambda s: [*terms[id(s)][power:], 0.0][0] if terms[id(s)] else None, pl.Float64())

    raw, degree = pl.col(name), max(map(len, terms.values()), default=0)
    if not degree:
        return raw
    value = pl.lit(0.0)
    for power in reversed(range(degree)):
        value = value * raw + coefficient(power)
    return pl.coalesce(value, raw)


def _converted(value: pl.Expr, factor: float, offset: float) -> pl.Expr:
    if factor < 1 and 1 / round(1 / factor) == factor:
        # 102582 Pa divided by 100 is the nearest number to 1025.82 hPa; times 0.01 it may not be.
        value = divided(value, float(round(1 / factor)))
    elif factor != 1:
        value = value * factor
    return value + offset if offset else value
