"""The commands that record device history and reviews."""

from pathlib import Path
from typing import Annotated

import typer

from .. import options
from ..app import given, lake_of
from ..options import AnyBy, AnyReason, option
from ..summaries import say_registered, say_voided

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
    calibration_expires: Annotated[
        str | None, option("--calibration-expires", "T", "When the calibration runs out.")
    ] = None,
    transfer: Annotated[
        list[str] | None, option("--transfer", "CHANNEL=HZ:GAIN,...", "The gain |H(f)|, which spectra undo.")
    ] = None,
    clock_offset: Annotated[str | None, option("--clock-offset", "D", "Added to the device's time, as -90s.")] = None,
    cadence: Annotated[str | None, option("--cadence", "D", "The time between readings.")] = None,
    ref_cond: Annotated[
        list[str] | None, option("--ref-cond", "NAME=VALUE", "A reference condition; may be repeated.")
    ] = None,
    name: Annotated[str | None, option("--name", "X", "What people call the place.")] = None,
    attributes: Annotated[
        list[str] | None, option("--attribute", "NAME=VALUE", "Any further fact; may be repeated. NAME= removes it.")
    ] = None,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Record what holds from a time on. What isn't named is inherited."""
    say_registered(lake_of(context).device_set(**given(context)), "event")


@commands.command("resume", help="The device is expected again.")
@commands.command("suspend", help="The device is away for a while: until it resumes, its silence is no gap.")
@commands.command("retire", help="The device is gone: its silence is no gap.")
def set_status(
    context: typer.Context,
    dataset: options.Dataset,
    sid: options.Sid,
    at: At,
    by: options.By,
    reason: options.Reason,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    verb = getattr(lake_of(context), f"device_{context.command.name}")
    say_registered(verb(**given(context)), "event")


@commands.command("import")
def import_events(
    context: typer.Context,
    dataset: options.Dataset,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="A table with sid, at, and columns named as `set`'s options; others are attributes."
        ),
    ],
    at: Annotated[str | None, option("--at", "T", "For rows without a time.")] = None,
    timezone: Annotated[str | None, option("--timezone", "Z", "The zone of times that state none.")] = None,
    by: AnyBy = None,
    reason: AnyReason = None,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Record the events of a table, all or none. Those on record already are skipped."""
    say_registered(lake_of(context).device_import(**given(context)), "event")


@commands.command()
def void(
    context: typer.Context,
    dataset: options.Dataset,
    event_id: Annotated[str, typer.Argument(metavar="EVENT_ID", help="From `device_states` or `device_events`.")],
    by: options.By,
    reason: options.Reason,
    dry_run: options.DryRun = False,
    unmask: options.Unmask = False,
) -> None:
    """Withdraw a mistaken event. It stays on record, without effect."""
    say_voided(lake_of(context).device_void(**given(context)), event_id)
