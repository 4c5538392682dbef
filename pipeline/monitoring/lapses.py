"""What has lapsed while devices go on reporting: a channel, a check, a formula or a cadence.

The latest profiles show whether anything has. Only then are the earlier ones read in brief, to tell since when.
"""

from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import Any

import polars as pl

from ..checks import checks_of
from ..ledger import Snapshot, marks
from ..model.commands import command
from ..model.runs import by_runs
from ..model.time import ALWAYS, HOUR, TICK, hour_after, iso, spell_duration
from ..query.lag import newest_reading
from ..rules.states import attach, cadence_of
from ..tables import profiles, staleness
from ..tables.catalog import DERIVED
from ..tables.devices import slowest_cadence, states_of
from ..tables.profiles import is_blank
from .finding import Finding, finding_id, to_acknowledge

_RECENT = timedelta(hours=48)
_LEAST_HOURS, _LEAST_STEPS = 3, 6
# How much slower or faster than its cadence a device must be.
_OFF = 1.25


def findings(snapshot: Snapshot, silent: Collection[str]) -> Iterator[Finding]:
    """The `silent` devices are reported as such already."""
    if not snapshot.mark(marks.PROFILED) or (newest := newest_reading(snapshot)) is None:
        return
    back = _RECENT + _LEAST_STEPS * slowest_cadence(snapshot) + (snapshot.settings.expect_delivery or 0 * HOUR)
    recent = profiles.standing(snapshot, _since(snapshot, min(hour_after(newest), snapshot.closed.stop) - back // HOUR))
    if recent.is_empty():
        return
    yield from _empty_formulas(snapshot, recent)
    yield from _unrated(snapshot)
    yield from _idle_checks(snapshot, recent)
    away = [sid for sid, state in {each.sid: each for each in states_of(snapshot)}.items() if state.status != "active"]
    recent = recent.filter(~pl.col("sid").is_in([*silent, *away])).sort("sid", "hour")
    yield from _stopped_channels(snapshot, recent)
    yield from _changed_cadences(snapshot, recent)


def _since(snapshot: Snapshot, hour: int) -> range:
    """Hours whose raw readings have expired don't follow the settings, and are left out."""
    return range(max(hour, staleness.expired_before(snapshot, DERIVED["refined"]) or hour), ALWAYS.stop)


def _spells(snapshot: Snapshot, sids: pl.Series | None = None) -> pl.DataFrame:
    rows = snapshot.remember("spells", lambda: profiles.spells(snapshot, _since(snapshot, ALWAYS.start)))
    return rows if sids is None else rows.filter(pl.col("sid").is_in(sids.implode()))


def _ever(snapshot: Snapshot) -> pl.DataFrame:
    """Each `blank` that each device has ever had."""
    return snapshot.remember("blanks", lambda: _spells(snapshot).select("sid", "blank").unique())


def _holds_always(snapshot: Snapshot, recent: pl.DataFrame, condition: pl.Expr) -> bool:
    return recent.filter(~condition).is_empty() and _ever(snapshot).filter(~condition).is_empty()


def _empty_formulas(snapshot: Snapshot, recent: pl.DataFrame) -> Iterator[Finding]:
    for name, channel in snapshot.settings.channels.items():
        if not channel.is_read and _holds_always(snapshot, recent, is_blank(name)):
            lent = ", and that `tolerance` reaches the lender's" if channel.derive and channel.derive.borrow else ""
            afar = [
                f"{loan.channel} of {loan.sid} in {loan.dataset}" for loan in channel.loans.values() if loan.dataset
            ]
            inputs = ", ".join(channel.inputs + afar)
            text = (
                f"The computed channel `{name}` has never had a value. See that {inputs} can give "
                f"one at the same device and time{lent}. If it is yet to come:"
            )
            yield to_acknowledge(snapshot.dataset_name, "blank", (name, channel.inputs), text, channel=name)


def _unrated(snapshot: Snapshot) -> Iterator[Finding]:
    """For each device, the latest whole hours in which a rating gave nothing, since it first gave something."""
    channels = snapshot.settings.channels
    for name, rating in ((name, each.rating) for name, each in channels.items() if each.rating):
        is_rated, is_off = ~is_blank(name), is_blank(name) & ~is_blank(rating.of)
        if (sids := _ever(snapshot).filter(is_off, is_rated.any().over("sid"))["sid"]).is_empty():
            continue
        rows = _spells(snapshot, sids).filter(is_rated.cum_sum().over("sid") > 0).with_columns(is_off=is_off)
        spells = by_runs(rows, ["sid", "is_off"], first=pl.min("first"), last=pl.max("last")).filter("is_off")
        for sid, first, last in spells.unique("sid", keep="last").select("sid", "first", "last").sort("sid").rows():
            text = (
                f"{sid} has no {name} from {iso(first)} to {iso(last)}, since its {rating.of} lies beyond the rating. "
                "Add a point or a curve that covers it. If none is known:"
            )
            yield to_acknowledge(
                snapshot.dataset_name, "unrated", (sid, name, first), text, sid, channel=name, start=first
            )


def _idle_checks(snapshot: Snapshot, recent: pl.DataFrame) -> Iterator[Finding]:
    """Those that have judged no reading of any device, although there have been enough for their reach."""
    settings = snapshot.settings
    for name, channel in settings.channels.items():
        for key, configured in checks_of(channel).items():
            check = configured.usual
            if not check or not _holds_always(snapshot, recent, is_blank(name) | is_blank(f"{name}_qc_{key}")):
                continue
            reach = check.reach(settings.gap_at(slowest_cadence(snapshot)))
            is_enough = pl.col("last").max() - pl.col("first").min() > reach.back + reach.forward
            valued = _spells(snapshot).filter(~is_blank(name))
            if valued.select(is_enough & (pl.col("n").sum() > _LEAST_STEPS)).item():
                text = (
                    f"The check `{key}` of `{name}` has judged no reading. {_needs(check, reach.other_devices)} "
                    "Mend that, or remove the check. If it is to wait:"
                )
                subject = (name, key, channel.checks[key])
                yield to_acknowledge(snapshot.dataset_name, "idle", subject, text, channel=name)


def _needs(check: object, compares_devices: bool) -> str:
    if getattr(check, "radius", None):
        return "It needs positions, from `device set --position`, and `min_devices` others within its `radius`."
    if compares_devices:
        return "It needs `min_devices` others with readings at about the same times."
    return "It may lack what it compares with, or `max_gap` may be shorter than the time between readings."


def _stopped_channels(snapshot: Snapshot, recent: pl.DataFrame) -> Iterator[Finding]:
    """A channel that pauses by habit, as a daily battery voltage does, has stopped after twice its usual pause."""
    settings, latest = snapshot.settings, recent.unique("sid", keep="last")
    for name, channel in settings.read_channels.items():
        if channel.kind == "text" or (sids := latest.filter(is_blank(name))["sid"]).is_empty():
            continue
        if (sids := _ever(snapshot).filter(~is_blank(name), pl.col("sid").is_in(sids.implode()))["sid"]).is_empty():
            continue
        rows = _spells(snapshot, sids).with_columns(is_blank=is_blank(name))
        spells = by_runs(
            rows, ["sid", "is_blank"], first=pl.min("first"), last=pl.max("last"), n_hours=pl.sum("n_hours")
        )
        hours, pauses = pl.col("n_hours"), pl.col("n_hours").filter("is_blank").reverse().slice(1)
        each = spells.group_by("sid", maintain_order=True).agg(
            pl.col("first", "last").last(),
            n_blank=hours.last(),
            n_valued=hours.filter(~pl.col("is_blank")).sum(),
            n_paused=pauses.sum(),
            # One long pause was an outage; two are a habit.
            usual=pl.when(pauses.len() > 1).then(pauses.top_k(2).min()).otherwise(0),
        )
        # Until a channel has shown its habit, it is given a day.
        is_known = (pl.col("n_valued") > 2) | ((pl.col("n_valued") > 0) & (pl.col("n_blank") > 24))
        # A rain gauge may report only when it rains.
        is_sporadic = (pl.col("n_paused") > pl.col("n_valued")) & (channel.kind == "total")
        is_late = pl.col("last") - pl.col("first") >= (settings.expect_delivery or 0 * HOUR)
        is_long = (pl.col("n_blank") >= _LEAST_HOURS) & (pl.col("n_blank") > 2 * pl.col("usual"))
        for sid, since in each.filter(is_known, ~is_sporadic, is_late, is_long).select("sid", "first").iter_rows():
            text = (
                f"{sid} goes on reporting, but has had no {name} since {iso(since)}. See to the sensor, or if its "
                "column was renamed, add the new header to `from`. If it is gone, or awaits repair:"
            )
            subject = (sid, name, since)
            yield to_acknowledge(snapshot.dataset_name, "stopped", subject, text, sid, channel=name, start=since)


def _changed_cadences(snapshot: Snapshot, recent: pl.DataFrame) -> Iterator[Finding]:
    """Lost readings make some steps longer, but not all of them alike."""
    sids = _paced(snapshot, recent).unique("sid", keep="last").filter("is_off")["sid"]
    if sids.is_empty():
        return
    # Back to an hour in which each kept its cadence. The first that is read has no step from the one before.
    is_kept, hours = (~pl.col("is_off") & ~pl.col("sid").is_first_distinct()).any(), range(0)
    back, parts = 2 * _RECENT // HOUR, []
    while len(sids) and hours != _since(snapshot, snapshot.closed.start):
        hours = _since(snapshot, max(snapshot.closed.start, recent["hour"].sort()[0] - back))
        rows = _paced(snapshot, profiles.standing(snapshot, hours, set(sids)).sort("sid", "hour"))
        parts.append(rows.filter(is_kept.over("sid")))
        rows = rows.filter(~is_kept.over("sid"))
        sids, back = rows["sid"].unique(), 8 * back
    rows = pl.concat([*parts, rows]).sort("sid", "hour")
    rows, lately = rows.filter(pl.col("is_off").cum_min(reverse=True).over("sid")), pl.col("step").tail(_LEAST_STEPS)
    each = rows.group_by("sid", maintain_order=True).agg(
        pl.col("cadence").last(),
        since=pl.col("first").first(),
        step=lately.median(),
        is_long=(pl.len() >= _LEAST_HOURS) & (pl.col("n").sum() >= _LEAST_STEPS),
        is_steady=((lately / lately.median() - 1).abs() < 0.1).mean() > 0.6,
    )
    yield from (_changed(snapshot, row) for row in each.filter("is_long", "is_steady").iter_rows(named=True))


def _paced(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """Each hour's mean `step`, its `cadence` on record, and whether it `is_off` that."""
    states, first, last = states_of(snapshot), pl.col("first").cast(pl.Int64), pl.col("last").cast(pl.Int64)
    across, cadence = first - last.shift().over("sid"), cadence_of(states, snapshot.settings.cadence)
    step = pl.when(pl.col("n") > 1).then((last - first) / (pl.col("n") - 1)).otherwise(across)
    is_off = (pl.col("least_step").fill_null(across) > _OFF * cadence) | (_OFF * step < cadence)
    return attach(rows, states, last).with_columns(step=step, cadence=cadence, is_off=is_off.fill_null(False))


def _changed(snapshot: Snapshot, row: dict[str, Any]) -> Finding:
    sid, since, step = row["sid"], row["since"], spell_duration(_rounded(row["step"]) * TICK)
    text = (
        f"{sid} has reported every {step} since {iso(since)}, but its cadence is "
        f"{spell_duration(row['cadence'] * TICK)}, by which its completeness and checks go. If that is meant:"
    )
    remedy = command("device set", snapshot.dataset_name, sid, at=since, cadence=step, signed=True)
    return Finding("cadence", text, remedy, True, finding_id("cadence", sid, since), sid, start=since)


def _rounded(micros: float) -> int:
    """To the largest unit that it is within 3% of a multiple of."""
    units = (3_600_000_000, 60_000_000, 1_000_000, 1_000, 1)
    return next((n for unit in units if abs((n := round(micros / unit) * unit) - micros) <= 0.03 * micros), 0) or 1
