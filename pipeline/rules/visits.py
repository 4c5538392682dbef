"""From the errors that field visits found to the correction between them. All times are corrected time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby, pairwise

from ..model.arithmetic import FULL_TURN
from ..model.time import ALWAYS, HOUR, TICK, time_of
from .states import FOREVER, State


@dataclass(frozen=True)
class Tenure:
    """The time in which one series of a device lasts. `series` is its number, as the device's states have it."""

    series: int
    start: datetime
    # Readings of the series may lie up to here, since clock offsets and snapping move them past its end.
    stop: datetime


@dataclass(frozen=True)
class Visit:
    """A visit that stands. `found` is what the sensor read, if known; `found_ts` says when, if it was looked up."""

    number: int
    sid: str
    channel: str
    at: datetime
    reference: float
    found: float | None
    found_ts: datetime | None
    reset: bool
    until: datetime | None
    tenure: Tenure
    is_direction: bool

    @property
    def error(self) -> float | None:
        return None if self.found is None else self.step(self.found, self.reference)

    def step(self, one: float, other: float) -> float:
        """From one value to another. Directions go the shorter way round."""
        return other - one - (FULL_TURN * round((other - one) / FULL_TURN) if self.is_direction else 0)


@dataclass(frozen=True)
class Ramp:
    """What is added to one series: `first` at `start`, changing linearly to `last` at `stop`."""

    sid: str
    channel: str
    start: datetime
    stop: datetime
    first: float
    last: float
    # An earlier change of instrument renumbers the series, and moves none of its values.
    series: int = field(compare=False)
    visits: tuple[int, ...] = field(compare=False)


def tenure_at(states: Sequence[State], probes: Sequence[str], at: datetime) -> Tenure:
    """The series of these probes that holds at a time, among one device's states."""
    begun = [state for state in states if _corrected(state.valid_from, state) <= at]
    number = begun[-1].series(*probes) if begun else 0
    own = [state for state in states if state.series(*probes) == number]
    start = _corrected(own[0].valid_from, own[0]) if number else time_of(ALWAYS.start)
    end = next((state.valid_from for state in states if state.series(*probes) > number), None)
    return Tenure(number, start, max([end, *(_corrected(end, state) for state in own)]) + HOUR if end else FOREVER)


def _corrected(time: datetime, state: State) -> datetime:
    offset: int = state.content.get("clock_offset", 0)
    return time + offset * TICK


def ramps(visits: Sequence[Visit]) -> Iterator[Ramp]:
    """The correction from each visit to the next of its series, and after the last. Visits come sorted by time.

    One without a known error counts only for its reset.
    """
    counting = (visit for visit in visits if visit.found is not None or visit.reset)
    for (sid, channel, tenure), together in groupby(counting, lambda visit: (visit.sid, visit.channel, visit.tenure)):
        for visit, following in pairwise([*together, None]):
            assert visit is not None
            start, error = visit.at, visit.error or 0.0
            if visit.reset and visit.found_ts == visit.at:
                # The reading that the visit goes by was taken before the cleaning.
                start += TICK
                yield Ramp(sid, channel, visit.at, start, error, error, tenure.series, (visit.number,))
            first = last = 0.0 if visit.reset else error
            if following and following.error is not None:
                last = following.error if not visit.is_direction else first + visit.step(first, following.error)
            numbers = (visit.number, following.number) if following else (visit.number,)
            yield Ramp(
                sid, channel, start, following.at if following else tenure.stop, first, last, tenure.series, numbers
            )


def earliest_readings(visits: Sequence[Visit]) -> Iterator[datetime]:
    """For each of the sorted visits, from when on a reading can tell what it found: not across a cleaning."""
    for _, together in groupby(visits, lambda visit: (visit.sid, visit.channel)):
        floor = time_of(ALWAYS.start)
        for visit in together:
            yield max(floor, visit.tenure.start)
            floor = max(floor, visit.at + TICK if visit.reset else floor, visit.until or floor)
