"""The verbs that record what people know: device history and reviews."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from ..ledger.dataset import Dataset
from ..model.errors import UsageError
from ..model.ids import EVENT
from ..records.entries import Event, Review, entry
from ..records.register import Entered, record_events, record_reviews, void_event
from ..records.settings import adopt
from ..records.sheets import Sheet, events_in, reviews_in
from .project import Names, Time, Verbs, names
from .results import Recorded


@dataclass(frozen=True)
class Registered(Recorded):
    """Also how many entries were new, and what their author should know, such as a calibration that was dropped."""

    n_entries: int = 0
    notes: list[str] = field(default_factory=list)


class DeviceVerbs(Verbs):
    def device_set(
        self,
        dataset: str,
        sid: str,
        *,
        at: Time,
        channel: str | None = None,
        serial: str | None = None,
        firmware: str | None = None,
        position: str | Sequence[float] | None = None,
        height: float | None = None,
        calibration: Mapping[str, Sequence[float]] | Sequence[str] | Sequence[float] | None = None,
        calibration_expires: Time | None = None,
        transfer: Mapping[str, Any] | Sequence[str] | None = None,
        clock_offset: str | timedelta | None = None,
        cadence: str | timedelta | None = None,
        ref_cond: Mapping[str, str | float] | Sequence[str] | None = None,
        by: str,
        reason: str,
    ) -> Registered:
        """Records what holds for a device, or one channel's probe, from `at` on. What isn't named is inherited.

        `calibration={"temp": [c0, c1]}` makes the value `c0 + c1*x`. `clock_offset` is added to the device's time.
        """
        facts = {"serial": serial, "firmware": firmware, "position": position, "height": height, "ref_cond": ref_cond}
        response = {"calibration": calibration, "calibration_expires": calibration_expires, "transfer": transfer}
        timing = {"at": at, "clock_offset": clock_offset, "cadence": cadence}
        return self._event(dataset, by, reason, sid=sid, channel=channel, **facts, **response, **timing)

    def device_retire(self, dataset: str, sid: str, *, at: Time, by: str, reason: str) -> Registered:
        """The device is gone: from `at` on, its silence is no gap."""
        return self._event(dataset, by, reason, sid=sid, at=at, action="retire")

    def device_suspend(self, dataset: str, sid: str, *, at: Time, by: str, reason: str) -> Registered:
        """The device is away for a while: until it resumes, its silence is no gap."""
        return self._event(dataset, by, reason, sid=sid, at=at, action="suspend")

    def device_resume(self, dataset: str, sid: str, *, at: Time, by: str, reason: str) -> Registered:
        """The device is expected again from `at` on."""
        return self._event(dataset, by, reason, sid=sid, at=at, action="resume")

    def device_import(
        self, dataset: str, file: Sheet, *, by: str | None = None, reason: str | None = None
    ) -> Registered:
        """Records the events of a table, all or none, but for those on record already.

        Its columns are `sid`, `at`, and any of `action`, `lat`, `lon` and the arguments of `device_set`.
        """
        events, opened = events_in(file, by, reason), self._project.dataset(dataset)
        adopt(opened)
        return _registered(opened, record_events(opened, events, only_new=True))

    def device_void(self, dataset: str, event_id: str, *, by: str, reason: str) -> Registered:
        """Withdraws a mistaken event. It stays on record, without effect."""
        opened = self._project.signed(dataset, by, reason)
        return _registered(opened, void_event(opened, event_id, by, reason))

    def review(
        self,
        dataset: str,
        sid: str,
        channels: Names = None,
        *,
        start: Time,
        end: Time,
        accept: bool = False,
        reject: bool = False,
        clear: bool = False,
        by: str,
        reason: str,
    ) -> Registered:
        """Overrules the checks on these channels, or all, from `start` up to `end`. `clear` hands the word back."""
        verdicts = [name for name, is_set in {"accept": accept, "reject": reject, "clear": clear}.items() if is_set]
        if len(verdicts) != 1:
            raise UsageError("Give exactly one of --accept, --reject, --clear.")
        given = {"sid": sid, "channels": names(channels), "start": start, "end": end, "verdict": verdicts[0]}
        review = entry(Review, given | {"by": by, "reason": reason})
        opened = self._project.signed(dataset, by, reason)
        return _registered(opened, record_reviews(opened, {"": review}))

    def review_import(
        self, dataset: str, file: Sheet, *, by: str | None = None, reason: str | None = None
    ) -> Registered:
        """Records the reviews of a table, all or none, but for those on record already.

        Its columns are `sid`, `start`, `end`, `verdict` (accept, reject or clear), and any of `channel`, `by`
        and `reason`.
        """
        reviews, opened = reviews_in(file, by, reason), self._project.dataset(dataset)
        adopt(opened)
        return _registered(opened, record_reviews(opened, reviews, only_new=True))

    def _event(self, dataset: str, by: str, reason: str, **given: Any) -> Registered:
        event = entry(Event, given | {"by": by, "reason": reason})
        opened = self._project.signed(dataset, by, reason)
        return _registered(opened, record_events(opened, {"": event}))


def _registered(dataset: Dataset, entered: Entered) -> Registered:
    ids = [EVENT.spell(number) for number in entered.numbers]
    return Registered(ids, dataset.head().number, n_entries=entered.n_entries, notes=entered.notes)
