"""How closely the devices of a network follow each other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ..checks.builtin.cross_sensor import CrossSensor
from ..checks.neighbours import distances, places_of
from ..model.time import HOUR_US, TICK
from .limits import graded, rounded
from .study import Options, Proposal, Study

_LEAST_PEERS, _WANTED_PEERS = 3, 6
# Comparing all with all costs the square of their number, so a larger network without positions gets a panel.
_MOST_FOR_ALL, _PANEL = 30, 9
_ENOUGH_ROWS = 100_000


def proposals(study: Study) -> Iterator[Proposal]:
    rows = _thinned(study)
    if rows["sid"].n_unique() <= _LEAST_PEERS:
        return
    if 2 * (study.reach.back + study.reach.forward) > study.fitting:
        study.notes.append("Comparing its devices would take more than `memory_budget`. Raise that, and suggest again.")
        return
    fits = _fits(rows, study.series.value)
    offsets = dict(fits.filter(pl.col("n") >= pl.col("n").median() / 4).select("sid", "offset").rows())
    peers, whom = _peers(study, fits)
    check = CrossSensor.model_validate({**peers, "min_devices": _LEAST_PEERS, "offsets": offsets, "suspect": 0})
    misses = rows.select("sid", miss=check.score(replace(study.series, rows=rows))).drop_nulls()
    each = misses.group_by("sid").agg(usual=pl.col("miss").quantile(0.9), rare=pl.col("miss").quantile(0.999))
    if each.height <= _LEAST_PEERS:
        return
    # Quantiles over the devices, so that a few faulty ones don't count.
    usual = max(study.resolution, float(np.median(each["usual"].to_numpy())))
    limit = max(3 * usual, 1.25 * float(np.quantile(each["rare"].to_numpy(), 0.6)))
    if limit > np.median(fits["spread"].to_numpy()):
        study.notes.append("The devices differ too much to be compared with each other.")
        return
    loose = {sid: miss for sid, miss in each.select("sid", "usual").sort("sid").rows() if miss > usual}
    notable = {sid: rounded(offset, limit) for sid, offset in offsets.items() if abs(offset) > limit / 8}

    def options(factor: float) -> Options:
        def scaled(miss: float) -> Options:
            # At worst a device is faulty most of the time, and mustn't be excused for it.
            return {"suspect": rounded(limit * factor * min(miss / usual, 2))}

        found = peers | {"min_devices": _LEAST_PEERS} | graded(usual, loose, scaled)
        return found | ({"offsets": notable} if notable else {})

    why = f"for a device that strays, as 90% of readings are within {rounded(usual):g} of {whom}"
    if notable:
        sid = max(notable, key=lambda sid: abs(notable[sid]))
        why += f", after their usual offsets (up to {notable[sid]:+g}, at {sid})"
    yield Proposal("cross_sensor", why, options)


def _thinned(study: Study) -> pl.DataFrame:
    """The sound rows of enough moments, which are scattered so that every time of day is among them."""
    rows = study.series.rows.filter(study.sound)
    slot = pl.col("_position") // min(study.cadence // TICK, HOUR_US)
    one_in = -(-rows.height // _ENOUGH_ROWS)
    return rows.filter((slot // 8 * 2_654_435_761 % 1_000_003) % one_in == 0) if one_in > 1 else rows


def _fits(rows: pl.DataFrame, value: pl.Expr) -> pl.DataFrame:
    """By device: its `offset` from the network, by median polish; how far it strays from that; its own `spread`."""
    cadence = pl.col("_cadence").median().cast(pl.Int64)
    rows = rows.select("sid", value=value, slot=(pl.col("_tick") + cadence // 2) // cadence, offset=0.0)
    above = pl.col("value") - (pl.col("value") - pl.col("offset")).median().over("slot")
    for _ in range(3):
        rows = rows.with_columns(above=above).with_columns(offset=pl.col("above").median().over("sid"))
    found = rows.group_by("sid").agg(
        pl.col("offset").first(),
        strays=(pl.col("above") - pl.col("offset")).abs().quantile(0.9),
        spread=(pl.col("value") - pl.col("value").median()).abs().quantile(0.9),
        n=pl.len(),
    )
    return found.sort("sid")


def _peers(study: Study, fits: pl.DataFrame) -> tuple[Options, str]:
    """The options that say whom a device is compared with, and the same in words."""
    series = study.series
    last = replace(series, rows=series.rows[[at[-1] for at in series.devices.values()]])
    places = places_of(last).drop_nulls()
    if study.uses_positions and places.height > _WANTED_PEERS and places.height >= 0.9 * last.rows.height:
        nearest = [np.sort(distances(places, lat, lon))[_WANTED_PEERS] for _, lat, lon in places.rows()]
        metres = max(1, rounded(1.05 * float(np.quantile(nearest, 0.9))))
        radius = f"{metres / 1000:g}km" if metres >= 1000 else f"{metres:g}m"
        return {"radius": radius}, f"the devices within {radius}"
    if last.rows.height <= _MOST_FOR_ALL:
        return {}, "the other devices"
    complete = fits.filter(pl.col("n") >= 0.9 * pl.col("n").median())
    return {"devices": sorted(complete.sort("strays", "sid")["sid"].head(_PANEL))}, "the most typical devices"
