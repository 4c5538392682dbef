"""The verbs that take deliveries in, settle them and take them back."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from ..ingest.revisions.decide import decide
from ..ingest.revisions.reread import reread
from ..ingest.revisions.retract import retract
from ..ingest.revisions.selection import Selection
from ..ledger import marks
from ..ledger.dataset import Dataset
from ..model.errors import UnreadableError, UsageError
from ..model.ids import AMENDMENT, DELIVERY, IdKind
from ..model.time import parse_time, zone_in
from ..model.wording import counted, some
from ..monitoring.alerts import alert
from ..monitoring.doubts import new_doubts
from ..monitoring.stoppages import of_clock
from .project import Names, Time, Verbs, names, refuse_placeholders, require_signature
from .recording import moved, record
from .results import Recorded, RunResult
from .run import Ran, errors_of, run


class DeliveryVerbs(Verbs):
    def run(
        self,
        dataset: str | None = None,
        *,
        ingest_only: bool = False,
        dry_run: bool = False,
        unmask: bool = False,
        accept_late: bool = False,
        by: str | None = None,
        reason: str | None = None,
        _alerts: bool = True,
    ) -> dict[str, RunResult]:
        """Ingests, closes windows and recomputes all that is stale, in one dataset or all.

        `accept_late` applies what arrives past the horizon in this run. `by` signs that, and changed settings.
        Unless it is a dry run, it ends by sending the alerts that are due, even if it fails.
        """
        refuse_placeholders(by, reason)

        def once(each: Dataset) -> RunResult:
            ran = run(each, ingest_only=ingest_only, accept_late=accept_late, by=by, reason=reason)
            return _result(each, ran, unmask)

        def rehearsed(trial: Dataset) -> RunResult:
            before = trial.head()
            return replace(once(trial), changes=moved(before, trial, unmask))

        results, errors, chosen = {}, [], self._project.each(dataset)
        # A dry run has one store for all, so that a dataset borrows what its lender has rehearsed.
        with self._project.forgetful_store() if dry_run else nullcontext() as store:
            for each in chosen:
                # One dataset's trouble must not keep the others waiting.
                try:
                    results[each.name] = rehearsed(replace(each, store=store)) if store else once(each)
                except Exception as error:
                    errors.append(error)
        unsent = alert(self._project.home, chosen) if _alerts and not dry_run else []
        if errors:
            raise errors[0]
        for result in results.values():
            result.warnings.extend(unsent)
        return results

    def decide(
        self,
        dataset: str,
        amendment_ids: Names = None,
        *,
        delivery: str | None = None,
        all: bool = False,
        accept: bool,
        skip_approved: bool = False,
        by: str,
        reason: str,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Recorded:
        """Accepts or rejects these amendments, or the held ones of a delivery, or all that are pending.

        `skip_approved` leaves out those that were held for an approval.
        """
        ids = names(amendment_ids)
        if bool(ids) + (delivery is not None) + all != 1:
            raise UsageError("Say which amendments, in one way: by their ids, with --delivery ID, or with --all.")

        def act(opened: Dataset) -> list[int]:
            return decide(opened, ids, delivery, accept=accept, by=by, reason=reason, skip_approved=skip_approved)

        return self._record(dataset, AMENDMENT, by, reason, dry_run, unmask, act)

    def retract(
        self,
        dataset: str,
        delivery_ids: Names = None,
        *,
        path: str | None = None,
        sid: str | None = None,
        start: Time | None = None,
        end: Time | None = None,
        by: str,
        reason: str,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Recorded:
        """Takes back, whole, the deliveries that match all that is given. Their bytes aren't taken again."""
        chosen = _selection(delivery_ids, path, sid, start, end)
        return self._record(dataset, DELIVERY, by, reason, dry_run, unmask, lambda d: retract(d, chosen, by, reason))

    def reread(
        self,
        dataset: str,
        delivery_ids: Names = None,
        *,
        path: str | None = None,
        sid: str | None = None,
        start: Time | None = None,
        end: Time | None = None,
        timezone: str | None = None,
        by: str,
        reason: str,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Recorded:
        """Reads deliveries again under today's settings. `timezone` overrides even a zone that the file states."""
        chosen = _selection(delivery_ids, path, sid, start, end)
        zone_in(timezone or "UTC", "--timezone")
        try:
            return self._record(
                dataset, DELIVERY, by, reason, dry_run, unmask, lambda d: reread(d, chosen, timezone, by, reason)
            )
        except UnreadableError as error:
            if not self._project.mask(dataset, unmask).hides_quotes:
                raise
            hint = "The cause is masked, as it may quote personal data. Add --unmask to see it."
            raise UnreadableError(error.cause, hint) from None

    def _record(
        self,
        name: str,
        kind: IdKind,
        by: str,
        reason: str,
        dry_run: bool,
        unmask: bool,
        act: Callable[[Dataset], list[int]],
    ) -> Recorded:
        def recorded(dataset: Dataset) -> Recorded:
            return Recorded(list(map(kind.spell, act(dataset))), dataset.head().number)

        require_signature(by, reason)
        return record(self._project, self._project.dataset(name), recorded, dry_run, unmask)


def _selection(ids: Names, path: str | None, sid: str | None, start: Time | None, end: Time | None) -> Selection:
    return Selection(
        names(ids), path, sid, parse_time(start, "--from") if start else None, parse_time(end, "--to") if end else None
    )


def _result(dataset: Dataset, ran: Ran, unmask: bool) -> RunResult:
    taken, made = ran.ingested, dataset.head().log("amendments", after=ran.since).unique("amendment", keep="last")
    warnings = [f"{some(paths, 3)}: {message}" for message, paths in taken.warnings.items()]
    warnings += [f"{each.text} {each.command}" for each in new_doubts(dataset.head(), ran.since)]
    for why, n in made.filter(status="pending").drop_nulls("sids")["reason"].value_counts().sort("reason").iter_rows():
        warnings.append(f"Late rows are held in {counted(n, 'amendment')}: {why}.")
    warnings += [taken.overflow] if taken.overflow else []
    warnings += map(str, taken.unlisted.values())
    warnings += [f"{each.text} {each.command}" for each in of_clock(dataset.head(), dataset.clock())]
    if not taken.n_listed and not dataset.head().mark(marks.DELIVERY):
        warnings.append(f"No file matches {some([source.path for source in dataset.settings.sources])}.")
    return RunResult(
        dataset=dataset.name,
        since=ran.since,
        commit=ran.until,
        n_files=taken.n_listed,
        n_deliveries=taken.n_deliveries,
        **{
            name: taken.counts[name]
            for name in ("n_rows", "n_new", "n_revised", "n_duplicate", "n_rejected", "n_unreadable")
        },  # type: ignore[arg-type]
        n_amendments=int((made["status"] != "withdrawn").sum()),
        n_pending=int((made["status"] == "pending").sum()),
        n_closed=ran.n_closed,
        recomputed={name: len(each.hours) for name, each in ran.recomputed.items()},
        quarantined=errors_of(dataset, taken, unmask),
        warnings=warnings,
    )
