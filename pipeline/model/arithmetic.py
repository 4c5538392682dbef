"""Arithmetic on columns that gives the same bits however the rows are batched."""

import polars as pl

FULL_TURN = 360.0


def divided(dividend: pl.Expr, divisor: pl.Expr | float) -> pl.Expr:
    """The correctly rounded quotient. polars multiplies by the reciprocal of a divisor that it knows to be constant."""
    return dividend / (dividend * 0 + divisor)


def finite(value: pl.Expr) -> pl.Expr:
    """The value, or empty where it is infinite or no number."""
    return pl.when(value.is_finite()).then(value)


def turned(degrees: pl.Expr) -> pl.Expr:
    """A difference of directions, the shorter way round: from -180 to 180."""
    return degrees - FULL_TURN * (degrees * (1 / FULL_TURN)).round()


def bearing(degrees: pl.Expr) -> pl.Expr:
    """A direction from 0 up to 360."""
    inside = degrees - FULL_TURN * divided(degrees, FULL_TURN).floor()
    return pl.when(inside >= FULL_TURN).then(0.0).otherwise(inside)
