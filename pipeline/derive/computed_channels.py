"""The values of derived, rated and corrected channels."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from ..checks import Series
from ..ledger import Snapshot
from ..model.arithmetic import bearing, divided, finite
from ..model.time import micros
from ..rules.loans import lending_rows, lent_values
from ..rules.ratings import rated
from ..rules.states import series_of
from ..rules.usable import is_bearing
from ..settings import Channel
from ..settings.computed import Correction, Loan
from ..settings.dependencies import borrowed_column, formula_of, lent_channel, probes_of
from ..tables.corrections import corrections_of, ramps_of
from ..tables.devices import states_of
from ..tables.loans import lent_rows

_SIDES = ("before", "after")


def computed(snapshot: Snapshot, series: Series) -> pl.DataFrame:
    """A computed channel's column, from rows that have its inputs; and for each loan, what leads to its summaries."""
    name, channel = series.name, series.channels[series.name]
    lent = pl.DataFrame([each for pair in channel.loans.items() for each in _borrowed(snapshot, series, *pair)])
    if channel.derive:
        value: pl.Expr = pl.when(channel.derive.holds).then(formula_of(series.channels, name, channel.derive).column)
    elif channel.rating:
        value = pl.lit(rated(series.rows, channel.rating))
    else:
        source = replace(series, name=str(channel.corrects))
        value = _corrected(
            source, [*((each, pl.lit(True)) for each in channel.corrections), *_recorded(snapshot, source)]
        )
    result = value if channel.kind == "text" else bearing(finite(value)) if series.wraps else finite(value)
    # Turned and brought back into the circle, a code such as 990 would pass for a direction.
    for each in channel.own_inputs if series.wraps else ():
        if series.channels[each].kind == "direction":
            result = pl.when(is_bearing(each, series.channels[each], series.fact) | pl.col(each).is_null()).then(result)
    return series.rows.with_columns(*lent).select(result.alias(name), *lent.columns)


def input_summaries(name: str, channel: Channel) -> list[pl.Expr]:
    """The summary of each reading that went into a computed channel, for rows that have its `computed` columns."""
    sides = ((loan, _side_column(name, alias, side)) for alias, loan in channel.loans.items() for side in _SIDES)
    return [pl.col(f"{each}_qc") for each in channel.own_inputs] + [
        pl.col(column) if loan.dataset else pl.col(f"{loan.channel}_qc").gather(pl.col(column))
        for loan, column in sides
    ]


def _side_column(name: str, alias: str, side: str) -> str:
    return f"_{side}_{borrowed_column(name, alias)}"


def _borrowed(snapshot: Snapshot, series: Series, alias: str, loan: Loan) -> Iterator[pl.Series]:
    """The value, and for each side the lender's summary. One of this dataset has none yet, and so gives its row."""
    own, times = series.devices.get(loan.sid, range(0)), series.rows["ts"]
    lender = lent_rows(snapshot, loan, times) if loan.dataset else series.rows[own.start : own.stop]
    lending, wraps = lending_rows(lender, times, loan), lent_channel(series.channels, loan).kind == "direction"
    yield lent_values(lender, lending, times, loan, wraps).alias(borrowed_column(series.name, alias))
    for side in _SIDES:
        found = lender[f"{loan.channel}_qc"].gather(lending[side]) if loan.dataset else lending[side] + own.start
        yield found.alias(_side_column(series.name, alias, side))


def _recorded(snapshot: Snapshot, source: Series) -> Iterator[tuple[Correction, pl.Expr]]:
    """The corrections in the ledger, then those that follow from visits, each with the rows that it is kept to."""
    times = pl.col("ts").dt.cast_time_unit("us")
    first, last = source.rows.select(first=times.min(), last=times.max()).row(0)
    yield from ((each, pl.lit(True)) for each in corrections_of(snapshot, source.name, first, last).values())
    for ramp in ramps_of(snapshot):
        if ramp.channel == source.name and ramp.start <= last and ramp.stop > first and (ramp.first or ramp.last):
            span = {"sid": (ramp.sid,), "start": ramp.start, "end": ramp.stop, "drift": (ramp.first, ramp.last)}
            series = series_of(states_of(snapshot), *probes_of(source.channels, source.name))
            yield Correction.model_construct(**span), series == ramp.series  # type: ignore[arg-type]


def _corrected(source: Series, corrections: list[tuple[Correction, pl.Expr]]) -> pl.Expr:
    """Offsets and drifts add up in their order. Spikes are found in the source, whatever else is corrected."""
    values = source.rows[source.name].clone()
    for correction, only in corrections:
        part, at = source.part(correction.sid) if correction.sid else (source, pl.int_range(len(values), eager=True))
        if (covered := part.rows.select(correction.covers & only).to_series()).any():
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
