"""Records that have no effect, since they name a channel or a device that doesn't exist."""

from collections.abc import Collection, Iterator

import polars as pl

from ..ledger import Snapshot
from ..model.errors import nearest
from ..model.time import time_of
from ..rules.reviews import in_effect
from ..rules.states import standing
from ..tables.corrections import STANDS
from ..tables.devices import channels_on_record, states_of
from ..tables.names import events_of, named_records, reviews_of
from .finding import Finding, to_acknowledge


def findings(snapshot: Snapshot, silent: Collection[str]) -> Iterator[Finding]:
    """The `silent` devices are reported as such already."""
    name, channels = snapshot.dataset_name, snapshot.settings.channels
    for channel, what in sorted(channels_on_record(snapshot).items()):
        if channel not in channels:
            text = (
                f"{what.capitalize()} name the channel `{channel}`, which the settings don't have, so they have no "
                f"effect. If it has a new name, add `was: [{channel}]` there. If it is gone for good:"
            )
            yield to_acknowledge(name, "orphan", ("channel", channel), text)
    known = set(snapshot.table("roster")["sid"])
    for sid, what in sorted(_devices_named(snapshot).items()) if known and snapshot.closed else ():
        if sid not in known and sid not in silent:
            text = (
                f"{what} the device `{sid}`, which has never reported. {nearest(sid, known)} "
                "Clear, void or mend what is mistaken. If the device is yet to come:"
            )
            yield to_acknowledge(name, "orphan", ("device", sid), text, sid)


def _devices_named(snapshot: Snapshot) -> dict[str, str]:
    """By what. A device that was set up and has been retired or suspended since is accounted for."""
    events = standing(events_of(snapshot)).filter(pl.col("at") < time_of(snapshot.closed.stop))
    last = {state.sid: state.status for state in states_of(snapshot)}
    set_up = set(events.filter(pl.col("action") == "set")["sid"])
    named = {
        sid: "Device events name" for sid in events["sid"] if last.get(sid, "active") == "active" or sid not in set_up
    }
    named |= dict.fromkeys(in_effect(reviews_of(snapshot))["sid"], "Reviews name")
    for table in ("corrections", "visits"):
        named |= dict.fromkeys(named_records(snapshot, table).filter(STANDS)["sid"], f"{table.capitalize()} name")
    for name, channel in snapshot.settings.channels.items():
        sids = [sid for correction in channel.corrections for sid in correction.sid]
        sids += [loan.sid for loan in channel.loans.values() if not loan.dataset]
        sids += channel.derive.sid if channel.derive else []
        sids += [sid for curve in channel.rating.curves for sid in curve.sid] if channel.rating else []
        named |= dict.fromkeys(sids, f"The channel `{name}` names")
    return named
