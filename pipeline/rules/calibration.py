"""From a file's number to a refined value: the calibration first, then the unit."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import polars as pl

from ..model.arithmetic import divided
from ..model.errors import SettingsError
from ..model.units import ROUNDING, noise_column, unit_column
from ..settings import Channel
from .states import State, of_state

_UNCHANGED = (1.0, 0.0)
_MILLION = 1e6
# Even a computed zero has some noise, by which a check knows that its neighbours were computed too.
_TRACE = 1e-200


def refined_value(rows: pl.DataFrame, name: str, channel: Channel, states: Sequence[State]) -> pl.Expr:
    """A channel's values, for rows with their states attached; and their `noise_column`, if any was computed."""
    if channel.kind == "text":
        return pl.col(name)
    stated = rows[unit_column(name)].drop_nulls().unique() if unit_column(name) in rows.columns else ()
    usual, conversions = _conversion(name, channel, None), {unit: _conversion(name, channel, unit) for unit in stated}
    others = {unit: conversion for unit, conversion in conversions.items() if conversion != usual}

    def by_unit(of: Callable[[float, float], pl.Expr]) -> pl.Expr:
        found = of(*usual)
        for unit, conversion in others.items():
            found = pl.when(pl.col(unit_column(name)) == unit).then(of(*conversion)).otherwise(found)
        return found

    raw, terms = pl.col(name), _terms(name, states)
    if not terms and not others and usual == _UNCHANGED:
        return raw
    # Terms that cancel leave the error of their own size, not of their sum's.
    size = _polynomial(raw.abs(), [term.abs() for term in terms])

    def noise(factor: float, offset: float) -> pl.Expr:
        known = size if (factor, offset) == _UNCHANGED else pl.coalesce(size, raw.abs())
        return (known * factor + max(abs(offset), _TRACE)) * ROUNDING

    calibrated = pl.coalesce(_polynomial(raw, terms), raw) if terms else raw
    value = by_unit(lambda factor, offset: _converted(calibrated, factor, offset))
    return pl.struct(value.alias(name), by_unit(noise).alias(noise_column(name))).struct.unnest()


def _conversion(name: str, channel: Channel, stated: str | None) -> tuple[float, float]:
    try:
        return channel.conversion(stated)
    except ValueError as error:
        raise SettingsError(
            f"The stored readings of channel `{name}` can't be refined. {error} "
            "Say what the files hold, with `source_unit` for this channel in sensorlake.yaml, then run again."
        ) from None


def _terms(name: str, states: Sequence[State]) -> list[pl.Expr]:
    """The coefficients of each row's calibration, from the constant up: empty where none changes its number."""
    given = {id(state): list(state.probe(name).get("calibration") or []) for state in states}
    terms = {key: each for key, each in given.items() if each and each != [0, 1]}

    def coefficient(power: int) -> pl.Expr:
        return of_state(states, lambda s: [*terms[id(s)][power:], 0.0][0] if id(s) in terms else None, pl.Float64())

    return [coefficient(power) for power in range(max(map(len, terms.values()), default=0))]


def _polynomial(x: pl.Expr, terms: Sequence[pl.Expr]) -> pl.Expr:
    value = pl.lit(0.0 if terms else None, pl.Float64)
    for term in reversed(terms):
        value = value * x + term
    return value


def _converted(value: pl.Expr, factor: float, offset: float) -> pl.Expr:
    if factor < 1 and 1 / round(1 / factor) == factor:
        # 102582 Pa divided by 100 is the nearest number to 1025.82 hPa; times 0.01 it may not be.
        scaled = divided(value, float(round(1 / factor)))
    else:
        scaled = value * factor if factor != 1 else value
    return pl.coalesce(*_in_whole_numbers(value, factor, offset), scaled + offset) if offset else scaled


def _in_whole_numbers(value: pl.Expr, factor: float, offset: float) -> list[pl.Expr]:
    """For ninths, as from Fahrenheit, whose two roundings don't cancel: 104 degF is 40 degC to the last bit.

    A value of up to six decimals is counted in millionths, which leaves one rounding. Any other is empty.
    """
    slope, zero = (Fraction(number).limit_denominator(10**4) for number in (factor, offset))
    if (float(slope), float(zero)) != (factor, offset) or slope.denominator % 9:
        return []
    common, count = math.lcm(slope.denominator, zero.denominator), (value * _MILLION).round()
    is_decimal = (divided(count, _MILLION) == value) & (value.abs() < _MILLION)
    exact = divided(count * float(slope * common) + float(zero * common) * _MILLION, common * _MILLION)
    return [pl.when(is_decimal).then(exact)]
