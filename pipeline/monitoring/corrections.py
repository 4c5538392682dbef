"""Corrections and visits that can't do what they were recorded for."""

from collections.abc import Iterator
from datetime import datetime

from ..ledger import Snapshot
from ..model.time import hour_of
from ..tables.corrections import STANDS, doubts
from ..tables.names import named_records
from .finding import Finding, to_acknowledge


def findings(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    name, channels = snapshot.dataset_name, snapshot.settings.channels
    for visit, text in doubts(snapshot):
        if hour_of(visit.at) < snapshot.closed.stop:
            subject, text = (visit.number, visit.found_ts), f"{text} If it is right as it is:"
            yield to_acknowledge(name, "visit", subject, text, visit.sid, channel=visit.channel, start=visit.at)
    uncopied = channels.keys() - {channel.corrects for channel in channels.values()}
    for table in ("corrections", "visits"):
        for source in sorted(uncopied.intersection(named_records(snapshot, table).filter(STANDS)["channel"])):
            text = (
                f"The {table} of `{source}` have no effect, since no channel corrects it. "
                f"Add one with `corrects: {source}`, or void them. If that is as it should be:"
            )
            yield to_acknowledge(name, "orphan", (table, source), text, channel=source)
