"""The verbs that correct a channel: by hand, and from field visits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..ledger.dataset import Dataset
from ..model.errors import UsageError
from ..model.ids import CORRECTION, VISIT, IdKind
from ..records.correction_sheets import corrections_in, visits_in
from ..records.corrections import Correction, Visit, record_corrections, record_visits, uncopied, void
from ..records.entries import entry
from ..records.register import Entered, channel_meant
from ..records.sheets import Sheet
from ..settings import FILE_NAME, DatasetSettings
from .project import Names, Time, Verbs, names, require_signature
from .recording import imported, register
from .results import Registered

_Entry = TypeVar("_Entry", Correction, Visit)


class CorrectionVerbs(Verbs):
    def correct(
        self,
        dataset: str,
        sid: str,
        channel: str,
        *,
        start: Time,
        end: Time,
        offset: float | None = None,
        drift: float | str | Sequence[float] | None = None,
        by: str,
        reason: str,
        add_channel: bool = False,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Adds an offset, or a drift that changes linearly, to the channel that `corrects` this one.

        `drift` is what is added at `end`, or at both ends. `add_channel` puts such a channel in the settings.
        """
        require_signature(by, reason)
        given = {"sid": sid, "channel": channel, "start": start, "end": end, "offset": offset, "drift": drift}
        entries = {"": entry(Correction, given | {"by": by, "reason": reason})}
        return self._shape(dataset, CORRECTION, record_corrections, entries, [], add_channel, dry_run, unmask)

    def correct_import(
        self,
        dataset: str,
        file: Sheet,
        *,
        timezone: str | None = None,
        by: str | None = None,
        reason: str | None = None,
        add_channel: bool = False,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Records the corrections of a table, all or none, but for those on record already.

        Its columns are `sid`, `channel`, `from`, `to`, `offset` or `drift`, and perhaps `by` and `reason`.
        """
        entries, notes = imported(corrections_in, file, by, reason, timezone=timezone)
        enter = partial(record_corrections, only_new=True)
        return self._shape(dataset, CORRECTION, enter, entries, notes, add_channel, dry_run, unmask)

    def correct_void(
        self, dataset: str, correction_ids: Names, *, by: str, reason: str, dry_run: bool = False, unmask: bool = False
    ) -> Registered:
        """Withdraws mistaken corrections. They stay on record, without effect."""
        return self._void(dataset, CORRECTION, correction_ids, by, reason, dry_run, unmask)

    def visit_add(
        self,
        dataset: str,
        sid: str,
        channel: str,
        *,
        at: Time,
        reference: float,
        found: float | None = None,
        reset: bool = False,
        until: Time | None = None,
        by: str,
        reason: str,
        add_channel: bool = False,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Records that the truth was `reference` when the sensor read `found`, by default its last reading up to `at`.

        In the channel that `corrects` this one, the correction runs linearly from each visit's error to the next's.
        `reset` starts it again from zero, and readings up to `until` are rejected.
        """
        require_signature(by, reason)
        given = {"sid": sid, "channel": channel, "at": at, "reference": reference, "found": found, "until": until}
        entries = {"": entry(Visit, given | {"reset": reset, "by": by, "reason": reason})}
        return self._shape(dataset, VISIT, record_visits, entries, [], add_channel, dry_run, unmask)

    def visit_import(
        self,
        dataset: str,
        file: Sheet,
        *,
        timezone: str | None = None,
        by: str | None = None,
        reason: str | None = None,
        add_channel: bool = False,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Registered:
        """Records the visits of a table, all or none, but for those on record already.

        Its columns are `sid`, `channel`, `at`, `reference`, and any of `found`, `reset`, `until`, `by` and `reason`.
        """
        entries, notes = imported(visits_in, file, by, reason, timezone=timezone)
        enter = partial(record_visits, only_new=True)
        return self._shape(dataset, VISIT, enter, entries, notes, add_channel, dry_run, unmask)

    def visit_void(
        self, dataset: str, visit_ids: Names, *, by: str, reason: str, dry_run: bool = False, unmask: bool = False
    ) -> Registered:
        """Withdraws mistaken visits. They stay on record, without effect."""
        return self._void(dataset, VISIT, visit_ids, by, reason, dry_run, unmask)

    def _shape(
        self,
        name: str,
        kind: IdKind,
        enter: Callable[[Dataset, Mapping[str, _Entry]], Entered],
        entries: Mapping[str, _Entry],
        notes: list[str],
        add_channel: bool,
        dry_run: bool,
        unmask: bool,
    ) -> Registered:
        dataset = self._project.dataset(name)
        entries = {
            place: each.model_copy(update={"channel": channel_meant(dataset.settings, each.channel)})
            for place, each in entries.items()
        }
        if lacking := uncopied(dataset.settings, entries):
            copies = {_copy_name(dataset.settings, source): source for source in lacking}
            if not add_channel:
                raise UsageError(_offer(name, copies))
            dataset = self._with_copies(dataset, copies, dry_run)
            notes.append(f"{'Would add' if dry_run else 'Added'} to {FILE_NAME}: {', '.join(copies)}.")
        notes += _bypasses(dataset.settings, {each.channel for each in entries.values()})
        return register(self._project, dataset, kind, lambda opened: enter(opened, entries), dry_run, unmask, notes)

    def _with_copies(self, dataset: Dataset, copies: dict[str, str], dry_run: bool) -> Dataset:
        """The dataset with these corrected copies among its channels. A dry run leaves the file as it is."""
        from ..suggestions.settings_file import SettingsFile

        if dry_run:
            stored = dataset.settings.stored()
            for copy, source in copies.items():
                stored["channels"][copy] = {"corrects": source}
            return replace(dataset, settings=DatasetSettings.model_validate(stored))
        file = SettingsFile(self._project.home / FILE_NAME)
        for copy, source in copies.items():
            file.set(("datasets", dataset.name, "channels", copy), {"corrects": source})
        file.save()
        self._project.reload()
        return self._project.dataset(dataset.name)

    def _void(
        self, name: str, kind: IdKind, ids: Names, by: str, reason: str, dry_run: bool, unmask: bool
    ) -> Registered:
        require_signature(by, reason)
        act = partial(void, kind=kind, ids=names(ids), by=by, reason=reason)
        return register(self._project, self._project.dataset(name), kind, act, dry_run, unmask)


def _copy_name(settings: DatasetSettings, source: str) -> str:
    name = f"{source}_corrected"
    return _copy_name(settings, name) if name in settings.channels else name


def _offer(dataset: str, copies: dict[str, str]) -> str:
    lines = "".join(f"      {name}: {{corrects: {source}}}\n" for name, source in copies.items())
    return (
        f"No channel corrects {' or '.join(f'`{source}`' for source in copies.values())} yet, and a source stays as it "
        f"is. Repeat the command with --add-channel, or add this to the `channels` of {dataset} in {FILE_NAME}:\n\n"
        f"{lines}"
    )


def _bypasses(settings: DatasetSettings, sources: set[str]) -> Iterator[str]:
    """A channel that is computed from the source itself doesn't see its corrections."""
    for copy, source in ((name, each.corrects) for name, each in settings.channels.items() if each.corrects in sources):
        for name, channel in settings.channels.items():
            if source in channel.inputs and copy not in channel.inputs and not channel.corrects:
                yield f"`{name}` is computed from `{source}`, and so isn't corrected. To mend that, use `{copy}`."
