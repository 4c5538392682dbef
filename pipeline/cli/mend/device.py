"""The commands that record device history and reviews."""

from pathlib import Path
from typing import Annotated

import typer

from .. import options
from ..app import lake_of
from ..options import AnyBy, AnyReason, option
from ..summaries import say_registered
from ..terminal import say

commands = typer.Typer(
    name="device", help="Record a device's history: instruments, positions, calibrations.", no_args_is_help=True
)


At = Annotated[str, option("--at", "T", "When it became true, by the device's clock, with a zone.")]


@commands.command("set")
def set_state(
    context: typer.Context,
    dataset: options.Dataset,
    sid: options.Sid,
    at: At,
    by: options.By,
    reason: options.Reason,
    channel: Annotated[str | None, option("--channel", "X", "This is about one channel's probe.")] = None,
    serial: Annotated[str | None, option("--serial", "X", "A new one drops calibration and clock offset.")] = None,
    firmware: Annotated[str | None, option("--firmware", "X", "The firmware version.")] = None,
    position: Annotated[str | None, option("--position", "LAT,LON", "In degrees.")] = None,
    height: Annotated[float | None, option("--height", "M", "In metres; negative for a depth.")] = None,
    calibration: Annotated[
        list[str] | None,
        option("--calibration", "CHANNEL=C0,C1,...", "The value is C0 + C1*x + ...; may be repeated."),
    ] = None,
    expires: Annotated[str | None, option("--calibration-expires", "T", "When the calibration runs out.")] = None,
    transfer: Annotated[
        list[str] | None, option("--transfer", "CHANNEL=HZ:GAIN,...", "The gain |H(f)|, which spectra undo.")
    ] = None,
    clock_offset: Annotated[str | None, option("--clock-offset", "D", "Added to the device's time, as -90s.")] = None,
    cadence: Annotated[str | None, option("--cadence", "D", "The time between readings.")] = None,
    ref_cond: Annotated[
        list[str] | None, option("--ref-cond", "NAME=VALUE", "A reference condition; may be repeated.")
    ] = None,
) -> None:
    """Record what holds from a time on. What isn't named is inherited."""
    registered = lake_of(context).device_set(
        dataset,
        sid,
        at=at,
        channel=channel,
        serial=serial,
        firmware=firmware,
        position=position,
        height=height,
        calibration=calibration,
        calibration_expires=expires,
        transfer=transfer,
        clock_offset=clock_offset,
        cadence=cadence,
        ref_cond=ref_cond,
        by=by,
        reason=reason,
    )
    say_registered(registered, "event")


@commands.command()
def retire(
    context: typer.Context, dataset: options.Dataset, sid: options.Sid, at: At, by: options.By, reason: options.Reason
) -> None:
    """The device is gone: its silence is no gap."""
    say_registered(lake_of(context).device_retire(dataset, sid, at=at, by=by, reason=reason), "event")


@commands.command()
def suspend(
    context: typer.Context, dataset: options.Dataset, sid: options.Sid, at: At, by: options.By, reason: options.Reason
) -> None:
    """The device is away for a while: until it resumes, its silence is no gap."""
    say_registered(lake_of(context).device_suspend(dataset, sid, at=at, by=by, reason=reason), "event")


@commands.command()
def resume(
    context: typer.Context, dataset: options.Dataset, sid: options.Sid, at: At, by: options.By, reason: options.Reason
) -> None:
    """The device is expected again."""
    say_registered(lake_of(context).device_resume(dataset, sid, at=at, by=by, reason=reason), "event")


@commands.command("import")
def import_events(
    context: typer.Context,
    dataset: options.Dataset,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV with sid, at, and columns named as `set`'s options.")
    ],
    by: AnyBy = None,
    reason: AnyReason = None,
) -> None:
    """Record the events of a table, all or none. Those on record already are skipped."""
    say_registered(lake_of(context).device_import(dataset, file, by=by, reason=reason), "event")


@commands.command()
def void(
    context: typer.Context,
    dataset: options.Dataset,
    event_id: Annotated[str, typer.Argument(metavar="EVENT_ID", help="From `device_states` or `device_events`.")],
    by: options.By,
    reason: options.Reason,
) -> None:
    """Withdraw a mistaken event. It stays on record, without effect."""
    commit = lake_of(context).device_void(dataset, event_id, by=by, reason=reason).commit
    say(f"Voided {event_id} in commit {commit}. The next run recomputes what follows.")
