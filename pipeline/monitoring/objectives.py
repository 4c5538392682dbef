"""Service levels and backpressure, as `status` reports them."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any

from ..ledger import Snapshot
from ..model.time import spell_duration
from ..model.wording import counted, some
from ..query.lag import lag
from ..query.masking import NO_MASK
from ..query.scope import Scope
from ..tables.windows import absences
from .finding import Finding
from .levels import OBJECTIVES, Levels, measure, missed


def levels(snapshot: Snapshot, now: datetime) -> dict[str, Any]:
    """The levels by name, with their `objectives` as the settings spell them, and the names of those `missed`."""
    measured, slo = measure(snapshot, now), snapshot.settings.slo
    objectives = slo.model_dump(mode="json", include=set(OBJECTIVES))
    return asdict(measured) | {"objectives": objectives, "missed": missed(snapshot, measured)}


def rows(levels: dict[str, Any]) -> list[tuple[str, str, str, bool | None]]:
    """The levels that could be measured, for people: name, value, objective, and whether it is met, if one holds."""
    spellings = {
        "lag": ("lag", span_of),
        "small_file_rate": ("small-file rate", percent),
        "ingest_rate": ("ingest rate", _hourly),
        "p99_latency": ("P99 latency", span_of),
        "error_rate": ("error rate", percent),
        "arrival_rate": ("arrival rate", _hourly),
        "service_rate": ("service rate", _hourly),
        "utilisation": ("utilisation", percent),
        "predicted_wait": ("predicted wait", span_of),
        "measured_wait": ("measured wait", span_of),
    }
    found = []
    for level, (name, spell) in spellings.items():
        is_state = level in ("lag", "small_file_rate")
        if levels[level] is not None and (is_state or levels["n_deliveries"]):
            objective = levels["objectives"].get(level) if is_state or not levels["history_only"] else None
            spelt = percent(objective) if isinstance(objective, float) else objective or ""
            found.append((name, spell(levels[level]), spelt, level not in levels["missed"] if spelt else None))
    return found


def findings(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    measured, name = measure(snapshot, now), snapshot.dataset_name
    for objective in missed(snapshot, measured):
        yield from _behind(snapshot, now) if objective == "lag" else [_miss(snapshot, measured, objective)]
    if measured.n_spilled:
        text = f"Staging was full, and {counted(measured.n_spilled, 'file waits', 'files wait')} for later runs."
        yield Finding("spilled", text, f"sensorlake run {name}")
    if measured.n_dropped:
        text = f"Staging was full, and {counted(measured.n_dropped, 'file was', 'files were')} dropped. To take them:"
        yield Finding("dropped", text, f"sensorlake readmit {name} --by WHO --reason WHY")


def span_of(seconds: float) -> str:
    """A duration for people, in the largest unit of which there are two."""
    size, unit = next((u for u in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * u[0]), (1, "s"))
    return f"{seconds / size:,.0f} {unit}" if seconds / size >= 100 else f"{round(seconds / size, 3):.3g} {unit}"


def percent(share: float) -> str:
    return f"{share:,.0%}" if share >= 1 else f"{100 * round(share, 6):.3g}%"


def _hourly(per_second: float) -> str:
    n = 3600 * per_second
    return f"{n:,.0f}/h" if n >= 100 else f"{n:.3g}/h"


def _miss(snapshot: Snapshot, measured: Levels, objective: str) -> Finding:
    name, slo = snapshot.dataset_name, snapshot.settings.slo
    lately = f"in the last {spell_duration(slo.window)}"
    if objective == "p99_latency" and slo.p99_latency:
        text = (
            f"The P99 latency {lately} is {span_of(measured.p99_latency or 0)}, and `slo.p99_latency` is "
            f"{spell_duration(slo.p99_latency)}. Run more often, give the ingest more room, or raise the objective."
        )
        return Finding(objective, text, f"sensorlake query {name} deliveries", alarm=True)
    if objective == "error_rate":
        text = (
            f"{measured.n_malformed:,} of {counted(measured.n_lines, 'line')} {lately} could not be used, "
            f"and `slo.error_rate` allows {percent(slo.error_rate or 0)}."
        )
        return Finding(objective, text, f"sensorlake query {name} rejected", alarm=True)
    if objective == "utilisation":
        text = (
            f"Files arrived at {percent(measured.utilisation or 0)} of the rate at which they are taken, {lately}. "
            "A larger capacity won't help: raise the rate limit, send fewer and larger files, or split the dataset."
        )
        return Finding(objective, text, alarm=True)
    # Yesterday's hours are always due for merging, and harm nothing. A crowded partition slows every reader.
    text = f"Compaction is due: {percent(measured.small_file_rate or 0)} of the objects could be merged."
    return Finding(objective, text, f"sensorlake compact {name}", alarm=bool(measured.n_crowded))


def _behind(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    """The devices that lag, but for those that are reported as gaps already."""
    absent = absences(snapshot, snapshot.closed[-1:])
    behind = lag(snapshot, Scope(now, NO_MASK)).filter("behind").join(absent, "sid", "anti")
    if behind.height:
        behind = behind.sort("lag_seconds", "sid", descending=[True, False])
        text = (
            f"The newest reading of {some(behind['sid'].to_list())} is up to {span_of(behind['lag_seconds'][0])} old, "
            f"and `slo.lag` allows {span_of(behind['allowed_seconds'][0])}. See that files arrive, and that runs do:"
        )
        yield Finding("lag", text, f"sensorlake run {snapshot.dataset_name}", alarm=True)
