"""A lasting check for each kind of finding. It fails for as long as `status` has a finding of that kind."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from sensorlake.ledger.dataset import Dataset
from sensorlake.model.flags import Flag
from sensorlake.model.wording import some
from sensorlake.monitoring.finding import KINDS, Finding
from sensorlake.monitoring.instruments import drifters, latest_drift
from sensorlake.monitoring.levels import OBJECTIVES
from sensorlake.monitoring.status import Status
from sensorlake.query.masking import mask_of
from sensorlake.tables.optional.drift import DRIFT, watched

from ..group import DAILY, Group
from .evaluations import severity
from .facts import table
from .remedies import as_text, described

# Stands for every kind that `KINDS` doesn't have.
_OTHER = "other"
# By asset and kind, the name of the check.
_CHECKS = {
    "staging": {
        "failed": "no_failed_run",
        "settings": "settings_accepted",
        "source": "sources_reachable",
        "quarantined": "no_quarantined_files",
        "unit": "no_hidden_unit_change",
        "doubt": "no_guessed_files",
        "columns": "columns_match_channels",
        "rejected": "no_rejected_lines",
        "unreadable": "no_unreadable_cells",
        "spilled": "no_spilled_files",
        "dropped": "no_dropped_files",
        "empty": "has_been_run",
        "ingesting": "no_unfinished_ingest",
        **{objective: objective for objective in OBJECTIVES},
    },
    "device_states": {
        "orphan": "no_orphaned_records",
        "serial": "serial_numbers_on_record",
        "calibration": "no_expired_calibrations",
    },
    "lake_raw": {
        "damaged": "lake_readable",
        "lost": "nothing_lost",
        "clock": "ledger_not_ahead_of_clock",
        "pending": "no_held_late_data",
        "gap": "no_silent_devices",
        "awaiting": "no_awaited_deliveries",
        "conflict": "no_conflicting_values",
        "future": "no_future_readings",
        "stopped": "no_stopped_channels",
        "cadence": "devices_keep_their_cadence",
    },
    "lake_refined": {
        "failing": "no_unreviewed_failures",
        "suspect": "no_unreviewed_suspects",
        "idle": "no_idle_checks",
        "blank": "no_blank_channels",
        "unchecked": "has_checks",
        "approval": "no_outdated_approvals",
        "unrated": "readings_within_ratings",
        "visit": "visits_have_readings",
    },
    "lake_feature": {"stale": "nothing_stale", "release": "no_outdated_releases"},
    DAILY: {"drift": "drift"},
}
_LEVELS = {
    "p99_latency": ("p99_latency", "measured_wait", "ingest_rate"),
    "error_rate": ("error_rate", "n_malformed", "n_lines"),
    "utilisation": ("utilisation", "arrival_rate", "service_rate", "predicted_wait"),
    "small_file_rate": ("small_file_rate",),
    "lag": ("lag", "n_behind"),
}


def specs(group: Group) -> dict[str, dg.AssetCheckSpec]:
    """By kind. Drift has a check only where it is watched."""
    places = {kind: (asset, name) for asset, names in _CHECKS.items() for kind, name in names.items()}
    found = {}
    for kind, about in (KINDS | {_OTHER: "`sensorlake status` has nothing else to tell."}).items():
        asset, name = places.get(kind, ("staging", f"no_{kind}_findings"))
        if kind != "drift" or watched(group.settings):
            found[kind] = dg.AssetCheckSpec(name, asset=group.key(asset), description=about)
    return found


def results(group: Group, dataset: Dataset, status: Status, found: Sequence[Finding]) -> list[dg.AssetCheckEvaluation]:
    """For every check, but of a lake that can't be read nothing else is known."""
    checks = specs(group)
    if not status.commit and (damage := [each for each in found if each.kind == "damaged"]):
        return [_result(group, checks["damaged"], damage)]
    by_kind: dict[str, list[Finding]] = {kind: [] for kind in checks}
    for finding in found:
        by_kind[finding.kind if finding.kind in checks else _OTHER].append(finding)
    levels = status.service_levels
    if "lag" in levels["missed"] and not by_kind["lag"]:
        by_kind["lag"] = [Finding("lag", f"The devices that lag are silent: see `{checks['gap'].name}` on `lake_raw`.")]
    return [
        drift(group, dataset)
        if kind == "drift"
        else _result(group, checks[kind], theirs, **{name: levels[name] for name in _LEVELS.get(kind, ())})
        for kind, theirs in by_kind.items()
    ]


def trouble(group: Group, kind: str, cause: str) -> dg.AssetCheckEvaluation:
    """For what keeps `status` itself from answering."""
    return _result(group, specs(group)[kind], [Finding(kind, cause, alarm=True)])


def drift(group: Group, dataset: Dataset) -> dg.AssetCheckEvaluation:
    """It also says when there are too few days to judge, and by how much each channel has departed."""
    head, key = dataset.head(), group.key(DAILY)
    days = mask_of(dataset, head)(latest_drift(head), DRIFT.roles)
    if days.is_empty():
        return dg.AssetCheckEvaluation(
            key, "drift", True, severity=severity(0), description="No day has been published yet."
        )
    drifting, n_judged = drifters(days), int((days["qc"] != Flag.NOT_EVALUATED.value).sum())
    outcome = f"{some(drifting)} departed" if drifting else "nothing departed" if n_judged else "too few days to judge"
    metadata = {"cutoff": days["cutoff"][0], "n_judged": n_judged, "n_drifting": len(drifting)}
    metadata["drifting"] = table(days.filter(days["qc"] == Flag.SUSPECT.value).drop("date").head(100))
    description = as_text(f"{days['date'][0]}: {outcome}.")
    return dg.AssetCheckEvaluation(key, "drift", not drifting, metadata, severity=severity(0), description=description)


def _result(group: Group, spec: dg.AssetCheckSpec, found: Sequence[Finding], **levels: Any) -> dg.AssetCheckEvaluation:
    """An alarm is an error, and any other finding a warning. One that a person has acknowledged is only shown."""
    n_open = sum(not each.acknowledged for each in found)
    return dg.AssetCheckEvaluation(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=not n_open,
        severity=severity(sum(each.alarm for each in found)),
        description=described(group, found) or None,
        metadata={name: value for name, value in (levels or {"n_findings": n_open}).items() if value is not None},
    )
