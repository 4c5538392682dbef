"""The verbs that record what people know: device history and reviews."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from ..model.errors import UsageError
from ..model.ids import EVENT
from ..records.entries import Event, Review, entry
from ..records.register import record_events, record_reviews, void_event
from ..records.sheets import Sheet, events_in, reviews_in
from .project import Names, Time, Verbs, names, require_signature
from .recording import imported, register
from .results import Registered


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
        name: str | None = None,
        attributes: Mapping[str, str | float] | Sequence[str] | None = None,
        by: str,
        reason: str,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Records what holds for a device, or one channel's probe, from `at` on. What isn't named is inherited.

        `calibration={"temp": [c0, c1]}` makes the value `c0 + c1*x`. `clock_offset` is added to the device's time.
        `name` and `attributes` are for people, and change no number.
        """
        facts: dict[str, Any] = {"serial": serial, "firmware": firmware, "position": position, "height": height}
        facts |= {"calibration": calibration, "calibration_expires": calibration_expires, "transfer": transfer}
        facts |= {"clock_offset": clock_offset, "cadence": cadence, "ref_cond": ref_cond}
        facts |= {"name": name, "attributes": attributes}
        return self._event(dataset, by, reason, dry_run, unmask, sid=sid, at=at, channel=channel, **facts)

    def device_retire(
        self, dataset: str, sid: str, *, at: Time, by: str, reason: str, dry_run: bool = False, unmask: bool = False
    ) -> Registered:
        """The device is gone: from `at` on, its silence is no gap."""
        return self._event(dataset, by, reason, dry_run, unmask, sid=sid, at=at, action="retire")

    def device_suspend(
        self, dataset: str, sid: str, *, at: Time, by: str, reason: str, dry_run: bool = False, unmask: bool = False
    ) -> Registered:
        """The device is away for a while: until it resumes, its silence is no gap."""
        return self._event(dataset, by, reason, dry_run, unmask, sid=sid, at=at, action="suspend")

    def device_resume(
        self, dataset: str, sid: str, *, at: Time, by: str, reason: str, dry_run: bool = False, unmask: bool = False
    ) -> Registered:
        """The device is expected again from `at` on."""
        return self._event(dataset, by, reason, dry_run, unmask, sid=sid, at=at, action="resume")

    def device_import(
        self,
        dataset: str,
        file: Sheet,
        *,
        at: Time | None = None,
        timezone: str | None = None,
        by: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Records the events of a table, all or none, but for those on record already.

        Its columns are `sid`, `at`, and any of `action`, `lat`, `lon` and the arguments of `device_set`; others are
        attributes. `at` dates the rows that have no time, and `timezone` is for times that state none.
        """
        opened = self._project.dataset(dataset)
        start = opened.settings.start
        events, notes = imported(events_in, file, by, reason, timezone=timezone, at=at, listed_from=start)
        enter = partial(record_events, events=events, only_new=True)
        return register(self._project, opened, EVENT, enter, dry_run, unmask, notes)

    def device_void(
        self, dataset: str, event_id: str, *, by: str, reason: str, dry_run: bool = False, unmask: bool = False
    ) -> Registered:
        """Withdraws a mistaken event. It stays on record, without effect."""
        require_signature(by, reason)
        opened = self._project.dataset(dataset)
        return register(
            self._project, opened, EVENT, lambda each: void_event(each, event_id, by, reason), dry_run, unmask
        )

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
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Overrules the checks on these channels, or all, from `start` up to `end`. `clear` hands the word back."""
        verdicts = [name for name, is_set in {"accept": accept, "reject": reject, "clear": clear}.items() if is_set]
        if len(verdicts) != 1:
            raise UsageError("Give exactly one of --accept, --reject, --clear.")
        given = {"sid": sid, "channels": names(channels), "start": start, "end": end, "verdict": verdicts[0]}
        review = entry(Review, given | {"by": by, "reason": reason})
        require_signature(by, reason)
        opened = self._project.dataset(dataset)
        return register(self._project, opened, EVENT, lambda each: record_reviews(each, {"": review}), dry_run, unmask)

    def review_import(
        self,
        dataset: str,
        file: Sheet,
        *,
        timezone: str | None = None,
        by: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Records the reviews of a table, all or none, but for those on record already.

        Its columns are `sid`, `start`, `end`, `verdict` (accept, reject or clear), and any of `channel`, `by`
        and `reason`. `timezone` is for times that state none.
        """
        opened = self._project.dataset(dataset)
        reviews, notes = imported(reviews_in, file, by, reason, timezone=timezone)
        enter = partial(record_reviews, reviews=reviews, only_new=True)
        return register(self._project, opened, EVENT, enter, dry_run, unmask, notes)

    def _event(self, dataset: str, by: str, reason: str, dry_run: bool, unmask: bool, **given: Any) -> Registered:
        event = entry(Event, given | {"by": by, "reason": reason})
        require_signature(by, reason)
        opened = self._project.dataset(dataset)
        return register(self._project, opened, EVENT, lambda each: record_events(each, {"": event}), dry_run, unmask)
