"""Gathering the inputs of the table `filled`: readings on their grid, the holes between them, and the neighbours."""

from collections.abc import Collection, Iterator
from datetime import datetime, time
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..features.estimates import Points, estimate
from ..features.groups import Floats, Groups
from ..features.slots import Ints, leeway
from ..ledger import Snapshot
from ..model import units
from ..model.arithmetic import FULL_TURN
from ..model.flags import Flag
from ..model.runs import begins
from ..model.time import HOUR, HOUR_US, TICK, TIME, micros, parse_zone
from ..rules import states as rule
from ..rules.usable import used
from ..settings import Channel, DatasetSettings
from ..settings.quality import Fill
from ..tables import objects, staleness
from ..tables.derived import Derived
from ..tables.devices import states_of
from ..tables.optional.filled import LINEAR, MEASURED, N_BLOCKS, NEIGHBOURS, block, continuity, filled_channels

_ROWS_PER_READ = 1_000_000
_SLOT, _STEP = pl.col("slot"), pl.col("step")


def filled(snapshot: Snapshot, table: Derived, periods: pl.DataFrame, sids: Collection[str] | None) -> pl.DataFrame:
    """A row per device, channel and slot that has a used reading or an estimate."""
    settings, own = snapshot.settings, range(periods["hour"][0], periods["hour_end"][-1])
    (hours,) = staleness.input_hours(snapshot, table, own)
    found = []
    for name, fill in filled_channels(settings).items():
        if (readings := _readings(snapshot, name, fill, hours)).is_empty():
            continue
        # The slots of these windows, whichever way they are stamped.
        wanted = range(own.start * HOUR_US + (settings.stamp == "end"), own.stop * HOUR_US + (settings.stamp == "end"))
        near = 3 * block(settings, fill) // TICK
        slots = _one_per_slot(
            readings.filter(_SLOT.is_between(wanted.start - near, wanted.stop + near)), settings.channels[name]
        )
        parts = [slots.select("sid", "slot", "value", method=pl.lit(MEASURED))]
        if settings.channels[name].kind in ("scalar", "direction"):
            parts += _estimates(settings, name, fill, readings, _holes(slots, fill, wanted))
        rows = pl.concat(parts, how="diagonal").filter(_SLOT.is_between(wanted.start, wanted.stop - 1))
        found.append(rows.with_columns(pl.col("sid").cast(pl.String), channel=pl.lit(name)))
    rows = pl.concat([pl.DataFrame(schema=table.columns(settings) | {"slot": pl.Int64()}), *found], how="diagonal")
    rows = rows if sids is None else rows.filter(pl.col("sid").is_in(list(sids)))
    rows = rows.with_columns(ts=_SLOT.cast(TIME).cast(settings.time_type))
    return rows.with_columns(_hour=settings.hour()).sort(table.key)


def readings_behind(snapshot: Snapshot, row: dict[str, Any]) -> pl.DataFrame:
    """The device's refined rows behind a row of `filled`: those of its slot, or its hole with both ends."""
    name, slot = row["channel"], micros(row["ts"])
    fill = filled_channels(snapshot.settings)[name]
    margin = 3 * block(snapshot.settings, fill) // HOUR + 1
    hours = range(slot // HOUR_US - margin, slot // HOUR_US + margin + 1)
    rows = objects.read(snapshot, "refined", hours, [row["sid"]]).sort("ts", "ts_device")
    at = pl.col("at")
    first, last = at.filter(_SLOT < slot).max(), at.filter(_SLOT > slot).min()
    if row["method"] == MEASURED:
        first, last = at.filter(_SLOT == slot).min(), at.filter(_SLOT == slot).max()
    ends = _on_the_grid(snapshot, name, fill, rows).select(first=first, last=last).row(0)
    return rows.filter(pl.col("ts").dt.epoch("us").is_between(*ends))


def _on_the_grid(snapshot: Snapshot, name: str, fill: Fill, rows: pl.DataFrame) -> pl.DataFrame:
    """The used ones of some refined rows: `sid`, `at`, `value`, `step`, `slot`, `run`, and whether it `lends`.

    A `run` is a stretch in which holes may be filled, and is empty where they may not.
    """
    settings, states = snapshot.settings, states_of(snapshot)
    rows = rule.attach(rows, states, settings.device_position("ts_device")).filter(used(name, settings, states))
    runs: dict[int, int] = {}
    for _, history in groupby(states, lambda state: state.sid):
        number, facts = 0, None
        for state in history:
            number, facts = number + (continuity(state) != facts), continuity(state)
            runs[id(state)] = number
    cadence = rule.cadence_of(states, settings.cadence)
    is_away = rule.of_state(states, lambda state: state.status != "active", pl.Boolean(), False)
    # A device that is too slow for any of its holes to be filled lies on the dataset's grid.
    fits = cadence <= max(fill.up_to, settings.cadence) // TICK
    rows = rows.select(
        pl.col("sid").cast(pl.Categorical),
        at=pl.col("ts").dt.epoch("us"),
        value=name,
        step=pl.when(fits).then(cadence).otherwise(settings.cadence // TICK),
        run=pl.when(fits & ~is_away).then(rule.of_state(states, lambda state: runs[id(state)], pl.Int32(), 0)),
        lends=(pl.col(f"{name}_qc") <= Flag.NOT_EVALUATED.value) & ~is_away,
    )
    return rows.with_columns(slot=_slots(settings, rows["at"].to_numpy(), rows["step"].to_numpy()))


def _slots(settings: DatasetSettings, at: Ints, step: Ints | int) -> Ints:
    """The point of the grid that each time counts for: the start of its slot, or its end if stamps are ends.

    A grid of more than an hour starts from the dataset's first local midnight.
    """
    zone = parse_zone(settings.day_timezone)
    midnight = micros(datetime.combine(settings.start.astimezone(zone).date(), time(), zone))
    origin = np.where(np.asarray(step) > HOUR_US, midnight, 0)
    slack = np.maximum(leeway(step) - 1, 0)
    if settings.stamp == "end":
        return np.asarray(origin - (origin - at + slack) // step * step)
    return np.asarray(origin + (at - origin + slack) // step * step)


def _readings(snapshot: Snapshot, name: str, fill: Fill, hours: range) -> pl.DataFrame:
    """In the order of time. They are read in parts, since refined rows are far larger than what is kept of them."""
    hours = range(max(hours.start, snapshot.closed.start), min(hours.stop, snapshot.closed.stop))
    columns = ["ts_device", name, f"{name}_qc"]
    parts = [
        _on_the_grid(
            snapshot, name, fill, objects.read(snapshot, "refined", some, None, columns).sort("ts", "ts_device")
        )
        for some, _ in objects.in_slices(objects.live(snapshot, "refined", hours), hours, _ROWS_PER_READ)
    ]
    return pl.concat(parts) if parts else pl.DataFrame()


def _one_per_slot(readings: pl.DataFrame, channel: Channel) -> pl.DataFrame:
    """Sorted by device. Of several readings in a slot, the nearest stands for it, but amounts add up."""
    rows = readings.sort(pl.col("sid").to_physical(), "slot", (pl.col("at") - _SLOT).abs(), maintain_order=True)
    if rows.is_empty():
        return rows
    groups = Groups(rows.select(begins("sid", "slot")).to_series())
    firsts = rows[groups.starts]
    return firsts.with_columns(value=groups.sum(rows["value"].to_numpy())) if channel.kind == "total" else firsts


def _holes(slots: pl.DataFrame, fill: Fill, wanted: range) -> pl.DataFrame:
    """A row for each wanted `slot` that is to be estimated, with the slots `before` and `after` its hole."""
    goes_on = (pl.col("sid") == pl.col("sid").shift(-1)) & (pl.col("run") == pl.col("run").shift(-1))
    holes = slots.select("sid", "run", "step", before=_SLOT, after=pl.when(goes_on).then(_SLOT.shift(-1)))
    holes = holes.filter(
        (pl.col("after") - pl.col("before") - _STEP).is_between(1, fill.up_to // TICK),
        pl.col("after") > wanted.start,
        pl.col("before") < wanted.stop,
    )
    each = holes.with_columns(slot=pl.int_ranges(pl.col("before") + _STEP, "after", _STEP)).explode("slot")
    return each.filter(_SLOT.is_between(wanted.start, wanted.stop - 1))


def _estimates(
    settings: DatasetSettings, name: str, fill: Fill, readings: pl.DataFrame, holes: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Each hole learns from fixed blocks of time around its start, so that no batch's edge makes a difference."""
    channel, length = settings.channels[name], block(settings, fill) // TICK
    wraps = channel.kind == "direction"
    for (number, step), theirs in holes.group_by(pl.col("before") // length, "step"):
        edges = np.array([number - N_BLOCKS, number + N_BLOCKS]) * length
        (low, high), (first, last) = readings["at"].search_sorted(pl.Series(edges)), _slots(settings, edges, step)
        near = readings[low:high].with_columns(step=step)
        near = near.with_columns(slot=_slots(settings, near["at"].to_numpy(), step))
        near = near.with_columns(place=(_SLOT - first) // step)
        n_places = (last - first) // step + 1
        lent = near.clear() if wraps else near.filter("lends")
        lent = lent.filter(pl.col("sid").is_in(fill.devices)) if fill.devices else lent
        lenders, table = _table(_one_per_slot(lent, channel), n_places)
        mine = near.filter(pl.col("sid").is_in(theirs["sid"].implode())).partition_by("sid", "run", as_dict=True)
        for (sid, run), points in theirs.group_by("sid", "run"):
            _, (own,) = _table(_one_per_slot(mine[sid, run], channel), n_places)
            others, names = table[lenders != sid], lenders[lenders != sid]
            places = ((points[each].to_numpy() - first) // step for each in ("slot", "before", "after"))
            found = estimate(own, others, Points(*places), wraps=wraps)
            teams, team_of = np.unique(found.lenders, axis=0, return_inverse=True)
            helpers = pl.Series([", ".join(names[team]) or None for team in teams], dtype=pl.String)[team_of.ravel()]
            rows = points.select("sid", "slot").with_columns(
                value=np.clip(found.value, *_limits(channel, own, others)),
                uncertainty=pl.Series(found.band, nan_to_null=True),
                neighbours=helpers,
            )
            rows = rows.with_columns(
                method=pl.when(pl.col("neighbours").is_null()).then(pl.lit(LINEAR)).otherwise(pl.lit(NEIGHBOURS))
            )
            # A direction that may lie anywhere in half the compass is no estimate.
            yield rows.filter(pl.col("uncertainty") < FULL_TURN / 4) if wraps else rows


def _table(slots: pl.DataFrame, n_places: int) -> tuple[NDArray[np.object_], Floats]:
    """The devices in the order of their names, and a row of values for each."""
    each = slots["sid"].unique().cast(pl.String).sort()
    table = np.full((len(each), n_places), np.nan)
    rows = slots["sid"].cast(pl.String).cast(pl.Enum(each)).to_physical()
    table[rows.to_numpy(), slots["place"].to_numpy()] = slots["value"].to_numpy()
    return each.to_numpy(), table


def _limits(channel: Channel, own: Floats, others: Floats) -> tuple[float, float]:
    """A regression knows no bounds, but wind and light don't go below zero, and nothing beyond its `range`."""
    if channel.kind == "direction":
        return -np.inf, np.inf
    options, is_temperature = channel.checks.get("range"), units.spelled(channel.unit or "1") in ("degC", "degF")
    low, high = map(float, (isinstance(options, dict) and options.get("fail")) or (-np.inf, np.inf))
    if not is_temperature and not (own < 0).any() and not (others < 0).any():
        low = max(low, 0.0)
    # A person may have accepted readings beyond the limits, or an override may allow them.
    return min(low, np.nanmin(own)), max(high, np.nanmax(own))
