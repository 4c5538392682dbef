"""The verbs that keep a lake small and sound."""

from contextlib import nullcontext, suppress

from ..ledger import Snapshot
from ..ledger.audit import Problem
from ..ledger.dataset import Dataset
from ..ledger.notes import forget, notes
from ..maintenance.compact import Compacted, compact
from ..maintenance.expire import Expired, expire
from ..maintenance.repair import repair
from ..maintenance.verify import Verified, verify
from ..model.errors import DamagedError, UsageError
from ..model.time import parse_duration
from ..publishing import releases
from ..query.releases import records
from ..records.settings import adopt
from .project import Verbs, require_signature
from .results import Repaired
from .run import run


class UpkeepVerbs(Verbs):
    def compact(self, dataset: str | None = None, *, force: bool = False) -> dict[str, Compacted]:
        """Merges small objects in one dataset or all, which changes no answer. `force` doesn't wait for quiet days."""
        return {
            each.name: compact(each, force=force) if _ready(each) else Compacted()
            for each in self._project.each(dataset)
        }

    def expire(
        self, dataset: str | None = None, *, dry_run: bool = False, grace: str | None = None, trust_clock: bool = False
    ) -> dict[str, Expired]:
        """Records what `retention` no longer keeps, deletes what has had its `grace`, and sweeps orphans.

        `grace` overrides the setting, as for a full disk. `trust_clock` vouches for time that no reading bears out.
        """
        try:
            span = None if grace is None else abs(parse_duration(grace))
        except ValueError as error:
            raise UsageError(f"--grace: {error}") from None

        def once(opened: Dataset) -> Expired:
            with self._project.rehearsal(opened) if dry_run else nullcontext(opened) as each:
                return expire(each, lambda: adopt(each), span, trust_clock) if each.head().number else Expired()

        return {each.name: once(each) for each in self._project.each(dataset)}

    def verify(self, dataset: str | None = None, *, reproduce: bool = False) -> dict[str, Verified]:
        """Checks every stored file, and lists the damage in `problems`. `reproduce` recomputes all results as well."""
        return {each.name: _verified(each, reproduce) for each in self._project.each(dataset)}

    def repair(self, dataset: str, *, by: str, reason: str, dry_run: bool = False) -> Repaired:
        """Rebuilds what is damaged or missing, records what can't be, undoes what a wrong clock did, and runs."""
        require_signature(by, reason)
        opened = self._project.dataset(dataset)
        with self._project.rehearsal(opened) if dry_run else nullcontext(opened) as each:
            problems = _verified(each).problems
            if mended := repair(each, problems, by, reason):
                run(each)
                problems = _verified(each).problems
            forget(each, [note for note in notes(each) if note.is_damage])
            return Repaired(mended, problems, each.head().number)


def _verified(dataset: Dataset, reproduce: bool = False) -> Verified:
    result = verify(dataset, reproduce=reproduce)
    # A damaged ledger has been reported already, and can't say which releases there are.
    with suppress(DamagedError):
        result.problems += _release_problems(dataset.head())
    return result


def _release_problems(head: Snapshot) -> list[Problem]:
    problems = []
    for name, record in records(head).items():
        try:
            releases.verify(head, name)
        except DamagedError as error:
            problems += [Problem(head.store.uri(record["prefix"]), line) for line in str(error).splitlines()]
    return problems


def _ready(dataset: Dataset) -> bool:
    """Puts today's settings in force, unless there is no lake to keep up yet."""
    if dataset.head().number:
        adopt(dataset)
    return dataset.head().number > 0
