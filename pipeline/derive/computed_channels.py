"""The values of derived and corrected channels."""

from dataclasses import replace

import numpy as np
import polars as pl

from ..checks import Series
from ..checks.neighbours import Neighbours
from ..model.arithmetic import bearing, divided, finite
from ..model.time import TICK, micros
from ..rules.usable import is_bearing
from ..settings import Channel
from ..settings.computed import Correction, Derivation
from ..settings.dependencies import borrowed_column, formula_of


def computed(series: Series) -> pl.DataFrame:
    """A computed channel's column, from rows that have its inputs; and for each loan, the row that lent."""
    name, channel = series.name, series.channels[series.name]
    if channel.derive:
        lent = _lent_rows(series, channel.derive)
        value = _derived(series, channel.derive)
        rows = series.rows.with_columns(
            series.rows[loan.channel].gather(lent[_row_column(name, alias)]).alias(borrowed_column(name, alias))
            for alias, loan in channel.derive.borrow.items()
        )
    else:
        lent, rows = pl.DataFrame(), series.rows
        value = _corrected(replace(series, name=str(channel.corrects)), channel.corrections)
    value = value if channel.kind == "text" else bearing(finite(value)) if series.wraps else finite(value)
    # Turned and brought back into the circle, a code such as 990 would pass for a direction.
    for source in channel.own_inputs if series.wraps else ():
        if series.channels[source].kind == "direction":
            value = pl.when(is_bearing(source, series.channels[source], series.fact) | pl.col(source).is_null()).then(
                value
            )
    return rows.select(value.alias(name), *lent)


def input_summaries(name: str, channel: Channel) -> list[pl.Expr]:
    """The summary of each reading that went into a computed channel, for rows that have its `computed` columns."""
    return [pl.col(f"{each}_qc") for each in channel.own_inputs] + [
        pl.col(f"{loan.channel}_qc").gather(pl.col(_row_column(name, alias)))
        for alias, loan in (channel.derive.borrow.items() if channel.derive else ())
    ]


def _row_column(name: str, alias: str) -> str:
    return f"_{borrowed_column(name, alias)}"


def _lent_rows(series: Series, derivation: Derivation) -> pl.DataFrame:
    found = {}
    for alias, loan in derivation.borrow.items():
        neighbours, tolerance = Neighbours(replace(series, name=loan.channel)), series.ticks(loan.tolerance // TICK)
        (rows,) = neighbours.nearest(
            np.array([neighbours.number(loan.sid)]), series.rows["_tick"].to_numpy(), tolerance
        )
        found[_row_column(series.name, alias)] = pl.Series(rows).replace(-1, None)
    return pl.DataFrame(found)


def _derived(series: Series, derivation: Derivation) -> pl.Expr:
    value = formula_of(series.channels, series.name, derivation).column
    if derivation.sid:
        return pl.when(pl.col("sid").is_in(derivation.sid)).then(value)
    neighbours = [loan.sid for loan in derivation.borrow.values()]
    return pl.when(~pl.col("sid").is_in(neighbours)).then(value) if neighbours else value


def _corrected(source: Series, corrections: tuple[Correction, ...]) -> pl.Expr:
    """Offsets and drifts add up in their order. Spikes are found in the source, whatever else is corrected."""
    values = source.rows[source.name].clone()
    for correction in corrections:
        part, at = source.part(correction.sid) if correction.sid else (source, pl.int_range(len(values), eager=True))
        if (covered := part.rows.select(correction.covers).to_series()).any():
            added = part.rows.with_columns(_added=_added(part, correction))["_added"]
            values.scatter(at.filter(covered), (values.gather(at) + added).filter(covered))
    return pl.lit(values)


def _added(source: Series, correction: Correction) -> pl.Expr:
    """What a correction adds to each value: empty to remove it."""
    if correction.drift and correction.start and correction.end:
        (first, last), start = correction.drift, micros(correction.start)
        share = divided((pl.col("ts").dt.epoch("us") - start).cast(pl.Float64), micros(correction.end) - start)
        return first + (last - first) * share
    if limit := correction.remove_spikes:
        one, other = source.above(source.previous), source.above(source.next)
        is_spike = ((one > limit) & (other > limit)) | ((one < -limit) & (other < -limit))
        return pl.when(~is_spike.fill_null(False)).then(0.0)
    return pl.lit(correction.offset, pl.Float64)
