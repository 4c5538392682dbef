"""Putting device events and reviews on record. Nothing here touches a reading."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import polars as pl

from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..model.errors import UsageError, nearest
from ..model.ids import EVENT
from ..model.time import iso
from ..rules.response import transfer_function
from ..rules.states import dropped, standing
from ..settings import DatasetSettings
from ..tables.devices import labelled_states, states_of
from ..tables.names import events_of, reviews_of
from .entries import Event, Review, keyword


@dataclass(frozen=True)
class Entered:
    """How many entries were new, the numbers of the events among them, and what their author should know."""

    n_entries: int
    numbers: list[int]
    notes: list[str]


def record_events(dataset: Dataset, events: Mapping[str, Event], *, only_new: bool = False) -> Entered:
    """Records all the events or none. They come by their place in a table, which errors name."""
    numbers = [name for name, channel in dataset.settings.read_channels.items() if channel.kind != "text"]
    for place, event in events.items():
        require_channels(dataset.settings, place, event.channels)
        _require_calibratable(numbers, place, event)
    rows = [
        event.model_dump(include={"sid", "channel", "action", "at", "by", "reason"})
        | {"fields": json.dumps(_with_transfers(place, event).content(numbers) | event.labels, sort_keys=True)}
        for place, event in events.items()
    ]

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        # Voided events count as known, so that importing a table again doesn't bring them back.
        known = events_of(snapshot)
        new = _not_among(rows, known, "sid", "at", "action", "fields") if only_new else rows
        first = _next_event(snapshot)
        numbered = [row | {"event": n, "recorded_ts": change.now} for n, row in enumerate(new, first)]
        change.add("events", numbered)
        notes = [*unknown_devices(snapshot, new), *_consequences(snapshot.preview(change), numbered)]
        return Entered(len(new), list(range(first, first + len(new))), notes)

    return dataset.transact("device", attempt, *signature(rows))


def void_event(dataset: Dataset, event_id: str | int, by: str, reason: str) -> Entered:
    """Withdraws an event, by one more that says so."""
    number = EVENT.parse(event_id)

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        events = events_of(snapshot)
        if (target := standing(events).filter(pl.col("event") == number)).is_empty():
            cause = "was voided already" if number in events["voids"] else "is no event that stands"
            raise UsageError(f"{EVENT.spell(number)} {cause}. The `device_events` table lists them.")
        void = {"event": _next_event(snapshot), "voids": number, "action": "void", "by": by, "reason": reason}
        change.add("events", [target.select("sid", "channel", "at").to_dicts()[0] | void | {"recorded_ts": change.now}])
        return Entered(1, [_next_event(snapshot)], [])

    return dataset.transact("device", attempt, by, reason)


def record_reviews(dataset: Dataset, reviews: Mapping[str, Review], *, only_new: bool = False) -> Entered:
    """Records all the reviews or none, in their order. A channel may be typed in another case, or with a period."""
    rows = []
    for place, review in reviews.items():
        channels = [channel_meant(dataset.settings, typed) for typed in review.channels]
        require_channels(dataset.settings, place, channels)
        said = review.model_dump(exclude={"channels"}) | {"verdict": review.verdict.value}
        rows += [said | {"channel": channel} for channel in dict.fromkeys(channels) or [None]]

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        known = reviews_of(snapshot)
        new = _not_among(rows, known, "sid", "channel", "start", "end", "verdict", "reason") if only_new else rows
        change.add("reviews", [row | {"recorded_ts": change.now} for row in new])
        return Entered(len(new), [], list(unknown_devices(snapshot, new)))

    return dataset.transact("review", attempt, *signature(rows))


def channel_meant(settings: DatasetSettings, typed: str) -> str:
    alike = [name for name in settings.channels if keyword(name) == keyword(typed)]
    return alike[0] if len(alike) == 1 else typed


def require_channels(settings: DatasetSettings, place: str, channels: list[str]) -> None:
    for name in channels:
        if name not in settings.channels:
            raise UsageError(
                f"{place and f'{place}: '}There is no channel `{name}`. {nearest(name, settings.channels)}"
            )


def _require_calibratable(numbers: list[str], place: str, event: Event) -> None:
    for name in event.channels if event.calibration or event.transfer else ():
        if name not in numbers:
            raise UsageError(
                f"{place and f'{place}: '}`{name}` is no number from a file, so it can't be calibrated. "
                "Name a channel that is."
            )


def _with_transfers(place: str, event: Event) -> Event:
    try:
        points = {name: transfer_function(given) for name, given in event.transfer.items()}
    except ValueError as error:
        raise UsageError(f"{place or '--transfer'}: {error}") from None
    return event.model_copy(update={"transfer": points})


def _not_among(rows: list[dict[str, Any]], known: pl.DataFrame, *columns: str) -> list[dict[str, Any]]:
    recorded = set(known.select(columns).iter_rows())
    return [row for row in rows if tuple(row[name] for name in columns) not in recorded]


def _next_event(snapshot: Snapshot) -> int:
    return events_of(snapshot).height + 1


def signature(rows: list[dict[str, Any]]) -> tuple[str, str]:
    """Who and why for the commit as a whole."""
    people, reasons = (list(dict.fromkeys(row[name] for row in rows)) for name in ("by", "reason"))
    return ", ".join(people), reasons[0] if len(reasons) == 1 else "several, each with its entry"


def unknown_devices(snapshot: Snapshot, rows: list[dict[str, Any]]) -> Iterator[str]:
    """An entry may come before its device's first reading, so a name that looks wrong is only pointed out."""
    known = {*snapshot.table("roster")["sid"], *(state.sid for state in labelled_states(snapshot))}
    for sid in sorted({row["sid"] for row in rows} - known) if known else ():
        close = get_close_matches(sid, known, n=1)
        yield f"No device `{sid}` was known so far." + (f" Did you mean `{close[0]}`?" if close else "")


def _consequences(after: Snapshot, rows: list[dict[str, Any]]) -> Iterator[str]:
    """What each new serial number costs, also one that a new event now lies before."""
    new = {row["event"] for row in rows}
    earliest = {row["sid"]: row["at"] for row in sorted(rows, key=lambda row: row["at"], reverse=True)}
    states = [state for state in states_of(after) if state.sid in earliest]
    for before, state in zip([None, *states], states, strict=False):
        is_new = state.event["event"] in new
        follows = before is not None and before.sid == state.sid and (is_new or before.event["event"] in new)
        if before and follows and (lost := dropped(before.content, state.content)):
            yield f"{state.sid} has a new serial number from {iso(state.valid_from)}, which drops {' and '.join(lost)}."
        if is_new and state.event["action"] == "set" and state.status != "active":
            yield f"{state.sid} is still {state.status} then. `device resume` makes it expected again."
