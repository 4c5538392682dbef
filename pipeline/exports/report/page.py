"""Putting the report together."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import Any

import polars as pl

from ...ledger import Snapshot
from ...model.time import ALWAYS, HOUR_US, TICK, hour_after, hour_of, overlap, spell_duration, time_of
from ...model.version import VERSION
from ...monitoring import objectives
from ...monitoring.status import Status
from ...query.catalog import query
from ...query.scope import Scope
from ...tables.devices import states_of
from ...tables.raw import window_sizes
from .. import verdicts
from ..batches import batches
from ..charts import page, style
from ..charts.events import events, what_changed
from ..charts.series import Series
from . import attention
from .changes import changes, diff_command
from .coverage import Coverage, coverage, known_sids

DEFAULT_HOURS = 31 * 24
# What a page holds, so that it opens quickly however large the network: readings in all, and rows in a table.
_MAX_POINTS, _MAX_ROWS = 700_000, 2000
_MAX_SLOTS, _MIN_SLOTS, _N_TROUBLED = 5000, 24, 12
_LEVELS = pl.Schema({"level": pl.String, "measured": pl.String, "objective": pl.String, "is_met": pl.Boolean})


def report(snapshot: Snapshot, asked: Scope, state: Status, *, is_past: bool) -> str:
    """The page. What needs a person, the histories and the gaps to fetch are of all time; the rest is of the range."""
    hours = _hours(snapshot, asked)
    scope = Scope(asked.now, asked.mask, start=time_of(hours.start), end=time_of(hours.stop))
    sids = known_sids(snapshot)
    happened = events(snapshot, scope).filter(pl.col("end") > scope.start, pl.col("start") < scope.end)
    sids = sorted({*sids, *happened["sid"]})
    covered = coverage(snapshot, hours, len(sids), happened)
    devices = covered.devices(sids)
    series, counts = _read(snapshot, scope, devices)
    past = list(attention.past_events(snapshot, happened))
    shown = [each for each in (*state.findings, *past) if each.sid in sids]
    first = min(shown, key=lambda each: (not each.alarm, not each.channel), default=None)
    histories, gaps = _histories(snapshot, asked), _gaps(snapshot, asked)
    positions = histories.drop_nulls(["lat", "lon"]).group_by("sid").agg(pl.col("lat", "lon").last())
    devices = devices.join(positions, "sid", "left", maintain_order="left").with_columns(
        is_silent=pl.col("sid").is_in(gaps.filter(pl.col("status") == "ongoing")["sid"].implode()),
        is_failing=pl.col("sid").is_in([each.sid for each in shown if each.alarm]),
    )
    return page.render(
        "report/report.html",
        version=VERSION,
        snapshot=snapshot,
        scope=scope,
        has_hours=bool(hours and sids),
        mask=scope.mask,
        max_rows=_MAX_ROWS,
        findings=state.findings,
        past=past,
        devices=devices,
        completeness=covered.completeness,
        counts=counts.filter((pl.col("check") != "review") | (pl.col("pass") + pl.col("fail") > 0)),
        histories=histories,
        changes=changes(snapshot, scope, len(sids) * len(snapshot.settings.channels)),
        levels=pl.DataFrame(objectives.rows(state.service_levels), _LEVELS, orient="row"),
        gaps=gaps,
        command_for=partial(diff_command, snapshot, scope),
        spelled=attention.spelled,
        step=spell_duration(timedelta(hours=covered.step)),
        series={name: _series(snapshot, name, each, covered) for name, each in series.items()},
        data={
            "dataset": snapshot.dataset_name,
            "as_of": f" --as-of {snapshot.number}" * is_past,
            "range": [hour * HOUR_US // 1000 for hour in (hours.start, hours.stop)],
            "devices": devices.to_dicts(),
            "map": covered.layers(sids, list(snapshot.settings.channels)),
            "events": list(page.spans(happened).items()),
            "first": first and {"sid": first.sid, "channel": first.channel},
        },
    )


def _hours(snapshot: Snapshot, asked: Scope) -> range:
    """The closed hours asked for. By default the last month, or the last with readings if all have long been silent."""
    closed = snapshot.closed
    stop = min(closed.stop, hour_after(asked.end)) if asked.end else closed.stop
    if asked.start:
        return overlap(range(hour_of(asked.start), stop), closed)
    valued = window_sizes(snapshot, range(ALWAYS.start, stop))["hour"]
    if len(valued) and not asked.end and valued[-1] < stop - DEFAULT_HOURS:
        stop = valued[-1] + 25
    start = stop - DEFAULT_HOURS
    return overlap(range(max(start, valued[0]) if len(valued) else start, stop), closed)


def _read(snapshot: Snapshot, scope: Scope, devices: pl.DataFrame) -> tuple[dict[str, Series], pl.DataFrame]:
    """Each channel's series and the counts of verdicts, in one pass over the refined rows."""
    channels = snapshot.settings.channels
    drawn = [name for name, channel in channels.items() if channel.kind != "text" and name not in scope.mask.channels]
    assert scope.start and scope.end
    length = (scope.end - scope.start) // TICK
    n_slots = min(_MAX_SLOTS, max(_MIN_SLOTS, _MAX_POINTS // (2 * max(1, devices.height * len(drawn)))))
    # The devices that will be looked at first get more of the points.
    troubled = devices.filter(pl.col("trouble") > 0).top_k(_N_TROUBLED, by="trouble")["sid"].implode()
    fine, coarse = (max(1, length // n) for n in (min(_MAX_SLOTS, 10 * n_slots), n_slots))
    width = pl.when(pl.col("sid").is_in(troubled)).then(pl.lit(fine, pl.Int64)).otherwise(pl.lit(coarse, pl.Int64))
    series, counts = {name: Series(snapshot, name, width) for name in drawn}, []
    for rows in batches(snapshot, "refined", scope):
        for each in series.values():
            each.add(rows)
        counts.append(verdicts.count(snapshot.settings, rows))
    return series, verdicts.total(counts)


def _series(snapshot: Snapshot, name: str, series: Series, covered: Coverage) -> dict[str, Any]:
    """Devices are listed in pairs with their data, since a sid such as `__proto__` is no safe key in JavaScript."""
    channel = snapshot.settings.channels[name]
    median = covered.medians.filter(pl.col("channel") == name, channel.kind == "scalar").drop_nulls().sort("t")
    median = median.with_columns(sid=pl.lit(""), starts=(pl.col("t").diff() > HOUR_US).fill_null(True))
    return {
        "unit": style.unit_sign(channel.unit),
        "checks": list(verdicts.verdict_columns(snapshot.settings, name)),
        "median": page.lines(median).get(""),
        "lines": list(page.lines(series.points).items()),
        "marks": list(page.marks(series.marks).items()),
    }


def _histories(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    states: list[Any] = [None, *states_of(snapshot)]
    changed = [(now.sid, now.valid_from, what_changed(before, now)) for before, now in pairwise(states)]
    rows = query(snapshot, "device_states", replace(scope, start=None, end=None))
    schema = {"sid": pl.String(), "valid_from": rows.schema["valid_from"], "changed": pl.String()}
    return rows.join(pl.DataFrame(changed, schema, orient="row"), ["sid", "valid_from"], "left", maintain_order="left")


def _gaps(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """Those that no backlog has filled: the ongoing ones, then the longest."""
    gaps = query(snapshot, "gaps", replace(scope, start=None, end=None)).filter(pl.col("status") != "filled")
    return gaps.sort(pl.col("status") == "ended", pl.col("start") - pl.col("end"), "sid", "start")
