"""The verbs that approve data, and reopen it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..ledger.dataset import Dataset
from ..model.errors import UsageError
from ..model.ids import APPROVAL
from ..publishing import approvals
from ..query.catalog import query
from ..query.masking import NO_MASK
from ..query.scope import Scope
from ..records.entries import ALL_DEVICES, Approval, entry, on_local_days
from ..records.register import Entered
from ..records.settings import adopt
from ..records.sheets import Sheet, approvals_in
from .project import Names, Time, Verbs, names, require_signature
from .recording import imported
from .results import Registered


@dataclass(frozen=True)
class Signed(Registered):
    """Also the rows of `approval_events` that were recorded, or in a dry run would be."""

    entries: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)


class ApprovalVerbs(Verbs):
    """A bare date means the local day."""

    def approve(
        self,
        dataset: str,
        sid: str | None = None,
        channels: Names = None,
        *,
        all: bool = False,
        start: Time,
        end: Time,
        allow_pending: bool = False,
        allow_flagged: bool = False,
        by: str,
        reason: str,
        dry_run: bool = False,
    ) -> Signed:
        """Approves these channels, or all, of one device or of `all`, as they stand from `start` up to `end`."""
        given = {"": self._approval(dataset, sid, channels, all, start, end, by, reason)}
        leave = approvals.Leave(allow_pending, allow_flagged)
        return self._sign(dataset, dry_run, lambda opened: approvals.approve(opened, given, leave))

    def approve_import(
        self,
        dataset: str,
        file: Sheet,
        *,
        timezone: str | None = None,
        allow_pending: bool = False,
        allow_flagged: bool = False,
        by: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Signed:
        """Records the approvals of a table, all or none, but for those on record already.

        Its columns are `sid` (`*` for all), `start`, `end`, and any of `channel`, `by` and `reason`. `timezone` is for
        times that state none.
        """
        given, notes = self._sheet(dataset, file, timezone, by, reason)
        leave = approvals.Leave(allow_pending, allow_flagged)
        return self._sign(
            dataset, dry_run, lambda opened: approvals.approve(opened, given, leave, only_new=True), notes
        )

    def reopen(
        self,
        dataset: str,
        sid: str | None = None,
        channels: Names = None,
        *,
        all: bool = False,
        start: Time,
        end: Time,
        by: str,
        reason: str,
        dry_run: bool = False,
    ) -> Signed:
        """Makes what is approved in this range provisional again, so that it can be edited."""
        given = {"": self._approval(dataset, sid, channels, all, start, end, by, reason)}
        return self._sign(dataset, dry_run, lambda opened: approvals.reopen(opened, given))

    def reopen_import(
        self,
        dataset: str,
        file: Sheet,
        *,
        timezone: str | None = None,
        by: str | None = None,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Signed:
        """Reopens the ranges of a table like that of `approve_import`."""
        given, notes = self._sheet(dataset, file, timezone, by, reason)
        return self._sign(dataset, dry_run, lambda opened: approvals.reopen(opened, given, only_new=True), notes)

    def approval_void(self, dataset: str, approval_id: str, *, by: str, reason: str, dry_run: bool = False) -> Signed:
        """Withdraws a mistaken approval or reopening. It stays on record, without effect."""
        require_signature(by, reason)
        return self._sign(dataset, dry_run, lambda opened: approvals.void(opened, approval_id, by, reason))

    def _sheet(
        self, dataset: str, file: Sheet, timezone: str | None, by: str | None, reason: str | None
    ) -> tuple[dict[str, Approval], list[str]]:
        zone = self._project.dataset(dataset).settings.day_timezone
        return imported(approvals_in, file, by, reason, timezone=timezone, day_zone=zone)

    def _approval(
        self, dataset: str, sid: str | None, channels: Names, every: bool, start: Time, end: Time, by: str, reason: str
    ) -> Approval:
        require_signature(by, reason)
        if (sid is None) != every:
            raise UsageError("Name one device, or all with --all.")
        given = {"sid": ALL_DEVICES if every else sid, "channels": names(channels), "start": start, "end": end}
        zone = self._project.dataset(dataset).settings.day_timezone
        return entry(Approval, on_local_days(given, zone) | {"by": by, "reason": reason})

    def _sign(self, name: str, dry_run: bool, act: Callable[[Dataset], Entered], notes: Sequence[str] = ()) -> Signed:
        def signed(dataset: Dataset) -> Signed:
            commit = dataset.head().number
            adopt(dataset)
            entered, head = act(dataset), dataset.head()
            ids = [APPROVAL.spell(number) for number in entered.numbers]
            rows = query(head, "approval_events", Scope(head.ts, NO_MASK)).filter(pl.col("approval_id").is_in(ids))
            commit = commit if dry_run else max(rows["commit"], default=head.number)
            return Signed(ids, commit, n_entries=entered.n_entries, notes=[*notes, *entered.notes], entries=rows)

        if not dry_run:
            return signed(self._project.dataset(name))
        with self._project.rehearsal(self._project.dataset(name)) as trial:
            return signed(trial)
