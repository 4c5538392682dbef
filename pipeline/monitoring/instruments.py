"""What `status` says about instruments: serial numbers that nobody recorded, expired calibrations, and drift."""

import json
from collections.abc import Iterator
from datetime import datetime

import polars as pl

from ..ledger import Snapshot
from ..model.commands import command
from ..model.flags import Flag
from ..model.time import iso
from ..model.wording import some
from ..rules.states import State
from ..tables import objects
from ..tables.deliveries import serial_runs
from ..tables.devices import states_of
from ..tables.optional.drift import DRIFT
from .finding import Finding, finding_id


def findings(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    yield from _changed_serials(snapshot)
    yield from _expired_calibrations(snapshot, now)
    yield from _drifting(snapshot)


def latest_drift(snapshot: Snapshot, n_days: int = 1) -> pl.DataFrame:
    """The rows of the last days that the drift table has."""
    if not DRIFT.is_wanted(snapshot.settings):
        return pl.DataFrame()
    days: list[int] = []
    for hours in reversed(snapshot.spans("derivations")):
        days.extend(snapshot.table("derivations", hours).filter(pl.col("n_records") > 0, table=DRIFT.name)["hour"])
        if len(days) >= n_days:
            break
    return objects.read(snapshot, DRIFT.name, sorted(days)[-n_days:]).drop("_hour").sort(DRIFT.key)


def drifters(days: pl.DataFrame) -> list[str]:
    suspects = days.filter(pl.col("qc") == Flag.SUSPECT.value)
    return [f"{sid} {channel}" for sid, channel in suspects.select("sid", "channel").iter_rows()]


def _drifting(snapshot: Snapshot) -> Iterator[Finding]:
    """Earlier days are read only as far back as it takes to find where each departure began."""
    if (days := latest_drift(snapshot)).is_empty():
        return
    is_suspect, series = pl.col("qc") == Flag.SUSPECT.value, ["sid", "channel"]
    today, n_days = days.filter(is_suspect), 1
    while today.height and days["date"].n_unique() == n_days:
        if today.join(days.filter(~is_suspect), series, "anti").is_empty():
            break
        days = latest_drift(snapshot, n_days := 8 * n_days)
    spells = days.filter(is_suspect.cum_min(reverse=True).over(series)).group_by(series).agg(since=pl.min("window"))
    for row in today.join(spells, series, maintain_order="left").iter_rows(named=True):
        sid, channel, since = row["sid"], row["channel"], row["since"]
        text = f"On {row['date']}, these departed from their usual level: {sid} {channel}."
        remedy = command("query", snapshot.dataset_name, "drift", sid=sid, channel=channel, from_=since)
        subject = finding_id("drift", sid, channel, since)
        yield Finding("drift", text, remedy, id=subject, sid=sid, channel=channel, start=since)


def _changed_serials(snapshot: Snapshot) -> Iterator[Finding]:
    """A header's serial number that is not the one on record, or without a record, not that of the file before."""
    states: dict[str, list[State]] = {}
    for state in states_of(snapshot):
        states.setdefault(state.sid, []).append(state)
    for run in serial_runs(snapshot).iter_rows(named=True):
        (sid,), serial = json.loads(run["sids"]), run["serial"]
        held = [s for s in states.get(sid, ()) if s.valid_from <= run["t1"] and s.valid_to > run["t0"]]
        known = [value for state in held for key, value in state.placement.items() if key.endswith(".serial")]
        expected = (held[-1].content.get("serial") if held else None) or run["before"]
        if expected and serial not in known:
            text = (
                f"{run['path']} gives {sid} the serial number {serial} from {iso(run['t0'])}, where it was {expected}. "
                "If the instrument was replaced, record that, so that it starts a new series:"
            )
            remedy = command("device set", snapshot.dataset_name, sid, at=run["t0"], serial=serial, signed=True)
            subject = finding_id("serial", sid, serial, run["t0"])
            yield Finding("serial", text, remedy, id=subject, sid=sid, start=run["t0"])


def _expired_calibrations(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    now = min(now, snapshot.settings.end or now)
    for state in states_of(snapshot):
        expired = [
            f"{state.sid} {channel} ({expiry})"
            for channel in snapshot.settings.channels
            if state.valid_from <= now < state.valid_to and state.status == "active"
            if (expiry := state.probe(channel).get("calibration_expires")) and datetime.fromisoformat(expiry) < now
        ]
        if expired:
            text = f"Expired calibrations: {some(expired)}."
            remedy = command("query", snapshot.dataset_name, "device_states", sid=state.sid)
            yield Finding("calibration", text, remedy, id=finding_id("calibration", expired), sid=state.sid)
