"""The verbs that take deliveries in, settle them and take them back."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from ..ingest.revisions.decide import decide
from ..ingest.revisions.reread import reread
from ..ingest.revisions.retract import retract
from ..ingest.revisions.selection import Selection
from ..ledger import Snapshot, marks
from ..ledger.dataset import Dataset
from ..model.errors import SensorlakeError, UsageError
from ..model.ids import AMENDMENT, DELIVERY, IdKind
from ..model.time import parse_time, parse_zone
from ..model.wording import some
from ..monitoring.doubts import new_doubts
from ..monitoring.stoppages import of_clock
from ..query.diff import diff
from ..query.masking import NO_MASK, mask_of
from ..query.scope import Scope
from ..records.settings import adopt
from .project import Names, Time, Verbs, names, require_signature
from .results import Recorded, RunResult
from .run import Ran, errors_of, recompute, run

_AGGREGATES = ("hourly", "daily", "network_hourly", "network_daily")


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
    ) -> dict[str, RunResult]:
        """Ingests, closes windows and recomputes all that is stale, in one dataset or all.

        `accept_late` applies what arrives past the horizon in this run. `by` signs that, and changed settings.
        """

        def once(each: Dataset) -> RunResult:
            ran = run(each, ingest_only=ingest_only, accept_late=accept_late, by=by, reason=reason)
            return _result(each, ran, unmask)

        def rehearsed(each: Dataset) -> RunResult:
            with self._project.rehearsal(each) as trial:
                before = trial.head()
                return replace(once(trial), changes=self._moved(before, trial, unmask))

        results, errors = {}, []
        for each in self._project.each(dataset):
            # One dataset's trouble must not keep the others waiting.
            try:
                results[each.name] = rehearsed(each) if dry_run else once(each)
            except SensorlakeError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return results

    def decide(
        self,
        dataset: str,
        amendment_ids: Names = None,
        *,
        delivery: str | None = None,
        all: bool = False,
        accept: bool,
        by: str,
        reason: str,
        dry_run: bool = False,
        unmask: bool = False,
    ) -> Recorded:
        """Accepts or rejects these amendments, or the held ones of a delivery, or all that are pending."""
        ids = names(amendment_ids)
        if bool(ids) + (delivery is not None) + all != 1:
            raise UsageError("Say which amendments, in one way: by their ids, with --delivery ID, or with --all.")
        return self._record(
            dataset,
            AMENDMENT,
            by,
            reason,
            dry_run,
            unmask,
            lambda d: decide(d, ids, delivery, accept=accept, by=by, reason=reason),
        )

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
        try:
            parse_zone(timezone or "UTC")
        except ValueError as error:
            raise UsageError(f"--timezone: {error}") from None
        return self._record(
            dataset, DELIVERY, by, reason, dry_run, unmask, lambda d: reread(d, chosen, timezone, by, reason)
        )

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
        if not dry_run:
            dataset = self._project.signed(name, by, reason)
            return Recorded(list(map(kind.spell, act(dataset))), dataset.head().number)
        require_signature(by, reason)
        with self._project.rehearsal(self._project.dataset(name)) as trial:
            commit = trial.head().number
            # What is stale already would move in any case, and is not this command's doing.
            adopt(trial)
            recompute(trial)
            before, numbers = trial.head(), act(trial)
            recompute(trial)
            return Recorded(list(map(kind.spell, numbers)), commit, self._moved(before, trial, unmask))

    def _moved(self, before: Snapshot, trial: Dataset, unmask: bool) -> pl.DataFrame:
        head, scope = trial.head(), Scope(trial.clock(), NO_MASK if unmask else mask_of(trial.settings, trial.head()))
        moves = [diff(before, head, name, scope).select(pl.lit(name).alias("table"), pl.all()) for name in _AGGREGATES]
        return pl.concat(moves)


def _selection(ids: Names, path: str | None, sid: str | None, start: Time | None, end: Time | None) -> Selection:
    return Selection(
        names(ids), path, sid, parse_time(start, "--from") if start else None, parse_time(end, "--to") if end else None
    )


def _result(dataset: Dataset, ran: Ran, unmask: bool) -> RunResult:
    taken, made = ran.ingested, dataset.head().log("amendments", after=ran.since).unique("amendment", keep="last")
    warnings = [f"{some(paths, 3)}: {message}" for message, paths in taken.warnings.items()]
    warnings += [f"{each.text} {each.command}" for each in new_doubts(dataset.head(), ran.since)]
    warnings += [taken.overflow] if taken.overflow else []
    warnings += [
        *map(str, taken.unlisted.values()),
        *(f"{f.text} {f.command}" for f in of_clock(dataset.head(), dataset.clock())),
    ]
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
