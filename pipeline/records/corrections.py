"""Putting corrections and field visits on record, and voiding them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Self

import polars as pl
from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat
from pydantic import model_validator as validator

from ..derive import visit_readings
from ..ledger import Change, Snapshot
from ..ledger.dataset import Dataset
from ..model.errors import UsageError
from ..model.ids import CORRECTION, VISIT, IdKind
from ..model.time import iso
from ..model.units import conversion
from ..model.wording import some
from ..settings import DatasetSettings
from ..settings.fields import Instant, Text
from ..tables.corrections import STANDS, doubts, visits_of
from ..tables.names import named_records
from .entries import Entry, keyword, numbers, plausible
from .register import Entered, require_channels, signature, unknown_devices

_Time = Annotated[Instant, AfterValidator(plausible)]
_SWITCH = {"x": True, "✓": True, "✔": True, "-": False}


def _both_ends(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) not in (1, 2):
        raise ValueError("give what is added at the end, or at both ends, as in 0.6 or 0.1,0.6.")
    return (0.0, *ends)[-2:]


def _ticked(value: Any) -> Any:
    return _SWITCH.get(keyword(value), keyword(value)) if isinstance(value, str) else value


class Amounts(Entry):
    """An entry whose numbers are in the unit of a channel."""

    channel: Text = Field(description="The channel that is off.")
    units: tuple[Text, ...] = Field((), exclude=True, description="What a table says that they are in.")


class Correction(Amounts):
    """What is to be added to a channel's readings in a time range."""

    start: _Time = Field(description="From this corrected time on.")
    end: _Time = Field(description="Up to, but without, this corrected time.")
    offset: FiniteFloat | None = Field(None, description="Is added to each value.")
    drift: Annotated[tuple[FiniteFloat, ...], BeforeValidator(numbers), AfterValidator(_both_ends)] | None = Field(
        None, description="What is added at both ends, and linearly between; one number starts from 0."
    )

    @validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.end <= self.start:
            raise ValueError("The range is empty, since it excludes its end. Give an end after the start.")
        if (self.offset is None) == (self.drift is None):
            raise ValueError("A correction is an offset or a drift. Give exactly one of them.")
        return self


class Visit(Amounts):
    """A comparison, in the field, of a sensor with a reference."""

    at: _Time = Field(description="When, in corrected time.")
    reference: FiniteFloat = Field(description="The true value, in the channel's unit.")
    found: FiniteFloat | None = Field(None, description="What the sensor read; default: its last reading up to then.")
    reset: Annotated[bool, BeforeValidator(_ticked)] = Field(False, description="It was cleaned or calibrated.")
    until: _Time | None = Field(None, description="Readings from the visit up to this time are rejected.")

    @validator(mode="after")
    def _ends_later(self) -> Self:
        if self.until and self.until <= self.at:
            raise ValueError("The visit would end before it begins. Give an `until` after its time, or none.")
        return self


def uncopied(settings: DatasetSettings, entries: Mapping[str, Amounts]) -> list[str]:
    """The channels that these entries name, and that no channel `corrects` yet. Raises if one can't be corrected."""
    sources, found = {channel.corrects for channel in settings.channels.values()}, dict[str, None]()
    for place, each in entries.items():
        require_channels(settings, place, [each.channel])
        channel, lead = settings.channels[each.channel], f"{place and f'{place}: '}`{each.channel}`"
        if channel.kind == "text":
            raise UsageError(f"{lead} is text, which can't be corrected. Name a channel of numbers.")
        if other := next((unit for unit in each.units if not _is_same_unit(unit, channel.unit)), None):
            raise UsageError(f"{lead} is in {channel.unit}, but the table is in {other}. Convert its numbers.")
        if each.channel not in sources and channel.corrects:
            raise UsageError(f"{lead} is the corrected copy. Name the channel that is off: `{channel.corrects}`.")
        found |= {} if each.channel in sources else {each.channel: None}
    return list(found)


def _is_same_unit(stated: str, unit: str | None) -> bool:
    with suppress(ValueError):
        return stated == unit or conversion(stated, unit or "1") == (1.0, 0.0)
    return False


def record_corrections(dataset: Dataset, corrections: Mapping[str, Correction], *, only_new: bool = False) -> Entered:
    """Records all the corrections or none."""
    rows = {
        place: each.model_dump(exclude={"drift"})
        | dict(zip(("drift_from", "drift_to"), each.drift or (None, None), strict=True))
        for place, each in corrections.items()
    }

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        new = _add(snapshot, change, CORRECTION, rows, only_new)
        notes = [*unknown_devices(snapshot, list(new.values())), *_overlaps(snapshot.preview(change))]
        return Entered(len(new), [row["correction"] for row in new.values()], notes)

    return dataset.transact("correct", attempt, *signature(list(rows.values())))


def record_visits(dataset: Dataset, visits: Mapping[str, Visit], *, only_new: bool = False) -> Entered:
    """Records all the visits or none, each with the reading that it goes by."""
    rows = {place: each.model_dump() for place, each in visits.items()}

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        if not (new := _add(snapshot, change, VISIT, rows, only_new)):
            return Entered(0, [], [])
        _require_own_times(snapshot, new)
        visit_readings.look_up(snapshot, change)
        after, added = snapshot.preview(change), [row["visit"] for row in new.values()]
        notes = [*unknown_devices(snapshot, list(new.values()))]
        notes += [text for visit, text in doubts(after) if visit.number in added]
        notes += _timing(after, added)
        return Entered(len(new), added, notes)

    return dataset.transact("visit", attempt, *signature(list(rows.values())))


def void(dataset: Dataset, kind: IdKind, ids: Sequence[str], by: str, reason: str) -> Entered:
    """Withdraws corrections or visits, all or none. They stay on record."""
    wanted, table = list(dict.fromkeys(map(kind.parse, ids))), f"{kind.noun}s"
    if not wanted:
        raise UsageError(f"Name a {kind.noun} by its id. The `{table}` table lists them.")

    def attempt(snapshot: Snapshot, change: Change) -> Entered:
        rows = named_records(snapshot, table).filter(pl.col(kind.noun).is_in(wanted))
        for number in wanted:
            if number not in rows.filter(STANDS)[kind.noun]:
                cause = "was voided already" if number in rows[kind.noun] else f"is no {kind.noun}"
                raise UsageError(f"{kind.spell(number)} {cause}. The `{table}` table lists them.")
        voided = {"voided_by": pl.lit(by), "void_reason": pl.lit(reason), "voided_ts": pl.lit(change.now)}
        change.add(table, rows.with_columns(**voided))
        visit_readings.look_up(snapshot, change)
        return Entered(len(wanted), wanted, [])

    return dataset.transact("visit" if kind == VISIT else "correct", attempt, by, reason)


Rows = dict[str, dict[str, Any]]


def _add(snapshot: Snapshot, change: Change, kind: IdKind, rows: Rows, only_new: bool) -> Rows:
    """Numbers the rows and puts them in the change. Voided ones count as known, so no import brings them back."""
    known, new = named_records(snapshot, f"{kind.noun}s"), Rows()
    facts = [name for name in next(iter(rows.values()), {"sid": None}) if name not in ("by", "reason")]
    seen = set(known.select(facts).iter_rows())
    for place, row in rows.items():
        if (key := tuple(row[name] for name in facts)) not in seen or not only_new:
            new[place] = row | {kind.noun: known.height + len(new) + 1, "recorded_ts": change.now}
            seen.add(key)
    change.add(f"{kind.noun}s", list(new.values()))
    return new


def _require_own_times(snapshot: Snapshot, new: Rows) -> None:
    taken = {
        (visit.sid, visit.channel, visit.at): f"{VISIT.spell(visit.number)}. To replace it, void that first"
        for visit in visits_of(snapshot)
    }
    for place, row in new.items():
        if other := taken.get(key := (row["sid"], row["channel"], row["at"])):
            raise UsageError(
                f"{place and f'{place}: '}`{row['channel']}` of {row['sid']} has another visit at {iso(row['at'])}: "
                f"{other}."
            )
        taken[key] = f"{place}. Remove one, or give each its own time"


def _overlaps(after: Snapshot) -> Iterator[str]:
    standing = named_records(after, "corrections").filter(STANDS)
    pairs = standing.filter(commit=after.number).join(standing, ["sid", "channel"], suffix="_other")
    pairs = pairs.filter(
        pl.col("correction_other") < pl.col("correction"),
        pl.col("start_other") < pl.col("end"),
        pl.col("end_other") > pl.col("start"),
    )
    for number, others in pairs.group_by("correction").agg(pl.col("correction_other").sort()).sort("correction").rows():
        yield f"{CORRECTION.spell(number)} overlaps {some(list(map(CORRECTION.spell, others)))}, and they add up."


def _timing(after: Snapshot, added: list[int]) -> Iterator[str]:
    for visit in (visit for visit in visits_of(after) if visit.number in added):
        name = VISIT.spell(visit.number)
        if visit.at > after.ts + after.settings.max_future:
            yield f"{name} lies in the future, at {iso(visit.at)}. If that is a slip, void it."
        if visit.at == visit.tenure.start and visit.tenure.series > 1:
            yield (
                f"{name} is at the very time of a change of instrument, so it counts for the new one. "
                "If it was of the old one, void it and date it a minute earlier."
            )
