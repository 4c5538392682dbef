"""`approve` and `reopen`: a person's word that data is final, or that it no longer is."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from ...api.approvals import Signed
from ...model.errors import UsageError
from ...model.time import iso
from ...model.wording import counted, some
from .. import options
from ..app import lake_of
from ..options import AnyBy, AnyReason, option
from ..terminal import say, warn

_Sid = Annotated[str | None, typer.Argument(metavar="SID", help="A device; leave it out with --all.")]
_Channels = Annotated[list[str] | None, typer.Argument(metavar="[CHANNEL]...", help="All if left out.")]
_All = Annotated[bool, typer.Option("--all", help="All devices.")]
_File = Annotated[Path | None, option("--file", "FILE", "Many ranges instead: CSV with sid, channel, start, end.")]
_Zone = Annotated[str | None, option("--timezone", "Z", "The zone of the table's times that state none.")]
_Void = Annotated[str | None, option("--void", "ID", "Withdraw this mistaken entry instead.")]
_DONE = {"approve": "Approved", "reopen": "Reopened", "void": "Voided the entry for"}
_WOULD = {"approve": "Would approve", "reopen": "Would reopen", "void": "Would void the entry for"}
_LISTED = 20


def approve(
    context: typer.Context,
    dataset: options.Dataset,
    sid: _Sid = None,
    channels: _Channels = None,
    start: options.From = None,
    end: options.To = None,
    every: _All = False,
    allow_pending: Annotated[bool, typer.Option("--allow-pending", help="In spite of pending amendments.")] = False,
    allow_flagged: Annotated[bool, typer.Option("--allow-flagged", help="In spite of unreviewed flags.")] = False,
    file: _File = None,
    timezone: _Zone = None,
    void: _Void = None,
    by: AnyBy = None,
    reason: AnyReason = None,
    dry_run: options.DryRun = False,
) -> None:
    """Approve a range as it stands: it is kept, and no edit or backlog can move it."""
    _record(context, "approve", **context.params)


def reopen(
    context: typer.Context,
    dataset: options.Dataset,
    sid: _Sid = None,
    channels: _Channels = None,
    start: options.From = None,
    end: options.To = None,
    every: _All = False,
    file: _File = None,
    timezone: _Zone = None,
    void: _Void = None,
    by: AnyBy = None,
    reason: AnyReason = None,
    dry_run: options.DryRun = False,
) -> None:
    """Make an approved range provisional again, so that it can be edited."""
    _record(context, "reopen", **context.params)


def _record(context: typer.Context, verb: str, dataset: str, **given: Any) -> None:
    lake, timezone = lake_of(context), given.pop("timezone")
    sid, channels, start, end, every, file, void = map(
        given.pop, ("sid", "channels", "start", "end", "every", "file", "void")
    )
    signature, has_range = {name: given[name] or "" for name in ("by", "reason")}, sid or every or start or end
    if void and not (file or timezone or has_range):
        signed = lake.approval_void(dataset, void, **signature, dry_run=given["dry_run"])
    elif file and not (void or has_range):
        signed = getattr(lake, f"{verb}_import")(dataset, file, timezone=timezone, **given)
    elif (sid or every) and start and end and not (file or timezone or void):
        # With --all, the first name is a channel's too.
        sid, channels = (None, [*filter(None, [sid]), *(channels or ())]) if every else (sid, channels)
        signed = getattr(lake, verb)(dataset, sid, channels, all=every, start=start, end=end, **given | signature)
    else:
        raise UsageError("Give either SID or --all with --from and --to, or a table with --file, or --void ID.")
    _say(signed, given["dry_run"])


def _say(signed: Signed, is_dry: bool) -> None:
    for note in signed.notes:
        warn(note)
    if not signed.n_entries:
        say("The table has no entry that isn't on record already.")
        return
    if is_dry:
        say("A dry run; nothing was written.", "bold")
    each = signed.entries.group_by("approval_id", "action", "start", "end").agg(
        pl.col("sid", "channel").unique().sort()
    )
    for name, action, start, end, sids, channels in each.sort("approval_id").head(_LISTED).iter_rows():
        what = f"{some(channels)} of {some(sids)} from {iso(start)} up to {iso(end)}"
        say(f"{_WOULD[action]} {what}." if is_dry else f"{_DONE[action]} {what}: {name}, in commit {signed.commit}.")
    if each.height > _LISTED:
        say(f"... and {counted(each.height - _LISTED, 'more entry', 'more entries')}.")
