"""The checks that have a result for each hour: held amendments on `lake_raw`, quality checks on `lake_refined`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import dagster as dg
import polars as pl

from sensorlake.ledger import Snapshot
from sensorlake.model.commands import command
from sensorlake.model.flags import Flag
from sensorlake.model.ids import AMENDMENT
from sensorlake.model.wording import counted, some
from sensorlake.tables import objects

from ..group import Group
from ..names import distinct
from .evaluations import failures, severity
from .facts import table
from .remedies import as_text

_PENDING = "no_pending_amendments"
_FLAGGED = pl.Schema(
    {"sid": pl.String, "channel": pl.String, "check": pl.String, "fail": pl.Int64, "suspect": pl.Int64}
)
_SHOWN = 20


@dataclass(frozen=True)
class Outcome:
    """One check's result for one hour. `flagged` has a row for each device with a failed or suspect reading."""

    check: str
    hour: int
    description: str | None = None
    n_failed: int = 0
    n_suspect: int = 0
    metadata: dict[str, Any] = field(default_factory=dict)
    flagged: list[tuple[str, str, str, int, int]] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not (self.n_failed or self.n_suspect)

    def result(self, group: Group, asset: str) -> dg.AssetCheckEvaluation:
        return dg.AssetCheckEvaluation(
            asset_key=group.key(asset),
            check_name=self.check,
            passed=self.passed,
            severity=severity(self.n_failed),
            description=self.description,
            metadata=self.metadata,
            partition=group.partition(self.hour),
        )


def specs(group: Group, asset: str) -> list[dg.AssetCheckSpec]:
    about = {
        "lake_raw": {_PENDING: "Warns while late data for the hour waits for a person's decision."},
        "lake_refined": {
            name: f"The `{check}` check of `{channel}`. It fails on a failed reading, and warns on a suspect one."
            for (channel, check), name in _quality_checks(group).items()
        },
    }
    return [
        dg.AssetCheckSpec(name, asset=group.key(asset), partitions_def=group.hourly, description=description)
        for name, description in about.get(asset, {}).items()
    ]


def outcomes(group: Group, snapshot: Snapshot, asset: str, hours: range) -> list[Outcome]:
    """For each check and each hour. Dagster would call a check "Skipped" as a whole for one hour without a result."""
    if asset == "lake_raw":
        return list(_of_amendments(group, snapshot, hours))
    days = [hours[start : start + 24] for start in range(0, len(hours), 24)]
    return [each for day in days for each in _of_verdicts(group, snapshot, day)] if asset == "lake_refined" else []


def flagged(found: list[Outcome]) -> dict[int, dict[str, Any]]:
    """The metadata of each hour in which a check flagged a reading: which check, and for which device."""
    rows: dict[int, list[tuple[str, str, str, int, int]]] = {}
    for outcome in found:
        rows.setdefault(outcome.hour, []).extend(outcome.flagged)
    frames = {hour: pl.DataFrame(theirs, _FLAGGED, orient="row") for hour, theirs in rows.items() if theirs}
    return {
        hour: {"flagged": table(frame.sort("fail", "sid", descending=[True, False], maintain_order=True).head(100))}
        for hour, frame in frames.items()
    }


def summaries(instance: dg.DagsterInstance, group: Group, asset: str, closed: range) -> list[dg.AssetCheckEvaluation]:
    """For each check, a result for the whole asset, since the UI sets the last result beside the worst of all hours.

    It is an error, which turns the asset red, only while the newest hour fails.
    """
    found = []
    for spec in specs(group, asset):
        failing = failures(instance, spec.key)
        errors = [each.partition for each in failing if each.severity == dg.AssetCheckSeverity.ERROR]
        lines = [f"- {each.partition}: {each.description or 'see the hour.'}" for each in failing[:_SHOWN]]
        told = ["These hours fail it. The tab *Partitions* has them all.", *lines] if failing else ["No hour fails it."]
        found.append(
            dg.AssetCheckEvaluation(
                asset_key=spec.asset_key,
                check_name=spec.name,
                passed=not failing,
                severity=severity(group.partition(closed.stop - 1) in errors),
                description="\n".join(told),
            )
        )
    return found


def _quality_checks(group: Group) -> dict[tuple[str, str], str]:
    channels = group.settings.channels.items()
    return distinct({(name, check): f"{name}_{check}" for name, channel in channels for check in channel.checks})


def _of_amendments(group: Group, snapshot: Snapshot, hours: range) -> Iterator[Outcome]:
    pending = snapshot.table("amendments", hours).filter(pl.col("status") == "pending")
    held = dict(pending.select("hour", AMENDMENT.column("amendment")).group_by("hour").agg(pl.all()).iter_rows())
    for hour in hours:
        if not (ids := held.get(hour)):
            yield Outcome(_PENDING, hour, metadata={"pending": 0})
            continue
        remedy = command("decide", group.dataset, *ids[:_SHOWN], accept=True, signed=True)
        description = f"The job `{group.named('decide')}` accepts or rejects {some(ids, _SHOWN)}."
        yield Outcome(_PENDING, hour, description, 0, len(ids), {"pending": len(ids), "command": remedy})


def _of_verdicts(group: Group, snapshot: Snapshot, hours: range) -> Iterator[Outcome]:
    if not (checks := _quality_checks(group)):
        return
    rows = objects.read(snapshot, "refined", hours, columns=[f"{channel}_qc_{check}" for channel, check in checks])
    for (channel, check), name in checks.items():
        column = f"{channel}_qc_{check}"
        verdict = pl.col(column) if column in rows.columns else pl.repeat(Flag.NOT_EVALUATED.value, pl.len())
        counts = {flag.name.lower(): (pl.col("verdict") == flag.value).sum() for flag in Flag}
        devices = rows.select("_hour", "sid", verdict=verdict).group_by("_hour", "sid").agg(**counts).sort("sid")
        is_flagged = pl.col("fail") + pl.col("suspect") > 0
        each_hour = devices.group_by("_hour").agg(
            pl.col(list(counts)).sum(), flagged=pl.struct("sid", "fail", "suspect").filter(is_flagged)
        )
        judged = {row.pop("_hour"): row for row in each_hour.to_dicts()}
        for hour in hours:
            if not (row := judged.get(hour)):
                yield Outcome(name, hour, "The hour has no readings.")
                continue
            theirs = [(each["sid"], channel, check, each["fail"], each["suspect"]) for each in row.pop("flagged")]
            words = [f"{as_text(sid)} ({_counts(fail, suspect)})" for sid, _, _, fail, suspect in theirs]
            row["devices"] = ", ".join(sid for sid, *_ in theirs[:_SHOWN])
            yield Outcome(name, hour, f"{some(words)}." if words else None, row["fail"], row["suspect"], row, theirs)


def _counts(n_failed: int, n_suspect: int) -> str:
    return ", ".join(counted(n, f"{word} reading") for n, word in ((n_failed, "failed"), (n_suspect, "suspect")) if n)
