"""The state of the datasets in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from ..tables.overflow import Backlog
from .levels import OBJECTIVES
from .status import Status

# A metric's name, its help, its further labels and its value.
_Sample = tuple[str, str, str, float | None]

_LEVELS = {
    "ingest_rate": ("ingest_deliveries_per_second", "Deliveries committed."),
    "line_rate": ("ingest_lines_per_second", "Data lines committed."),
    "p99_latency": ("p99_latency_seconds", "From first seeing a file to its commit, at the 99th percentile."),
    "error_rate": ("error_ratio", "The share of lines that are malformed."),
    "small_file_rate": ("small_file_ratio", "The share of live objects that compaction could merge."),
    "lag": ("lag_seconds", "The age of the newest reading of the device that is furthest behind."),
    "n_behind": ("devices_behind", "Devices whose lag is above the objective."),
    "arrival_rate": ("arrival_rate_per_second", "Deliveries that arrive (lambda)."),
    "service_rate": ("service_rate_per_second", "Deliveries taken in a second of work (mu)."),
    "utilisation": ("utilisation_ratio", "The arrival rate over the service rate (rho)."),
    "predicted_wait": ("predicted_wait_seconds", "The mean wait of an M/M/1 queue; absent unless rho is below 1."),
    "measured_wait": ("measured_wait_seconds", "The mean time from first seeing a file to starting on it."),
    "n_spilled": ("spilled_files", "Files that were left to later runs."),
    "n_dropped": ("dropped_files", "Files that were dropped and have not been readmitted."),
}
_KINDS = ("pending", "quarantined", "gap")


def prometheus(project: str, datasets: list[tuple[Status, Backlog]]) -> str:
    """Every metric is a gauge. One that could not be measured is left out."""
    families: dict[str, list[str]] = {}
    for status, backlog in datasets:
        for short, about, labels, value in _samples(status, backlog):
            if value is not None:
                name = f"sensorlake_{short}"
                lines = families.setdefault(name, [f"# HELP {name} {about}", f"# TYPE {name} gauge"])
                lines.append(f'{name}{{project="{project}",dataset="{status.dataset}"{labels}}} {value + 0}')
    return "".join(f"{line}\n" for lines in families.values() for line in lines)


def _samples(status: Status, backlog: Backlog) -> Iterator[_Sample]:
    levels, alarms = status.service_levels, Counter(finding.kind for finding in status.findings if finding.alarm)
    yield "ok", "1 if `status --check` passes.", "", status.ok
    for kind in sorted({*_KINDS, *alarms}):
        yield "alarm", "1 if something of this kind needs a person.", f',kind="{kind}"', kind in alarms
        yield "findings", "How many findings of this kind need a person.", f',kind="{kind}"', alarms[kind]
    for name in OBJECTIVES:
        yield "slo_missed", "1 if this objective is missed.", f',objective="{name}"', name in levels["missed"]
    for level, (name, about) in _LEVELS.items():
        yield name, about, "", levels[level]
    yield "staging_files", "Files that wait in the inbox.", "", backlog.n_files
    yield "staging_bytes", "New bytes that wait in the inbox.", "", backlog.n_bytes
    yield "staging_fill_ratio", "What waits over staging's capacity; 0 if it has none.", "", backlog.fill
    yield "devices", "Devices that have reported.", "", status.n_devices
    yield "commit", "The number of the latest commit.", "", status.commit
    yield "commit_timestamp_seconds", "When the latest commit was made.", "", _epoch(status.committed_ts)
    yield "closed_until_timestamp_seconds", "The end of the last closed window.", "", _epoch(status.closed_until)


def _epoch(time: datetime | None) -> float | None:
    return time.timestamp() if time else None
