"""The verbs that keep a lake small and sound."""

from contextlib import suppress

from ..ledger import Snapshot
from ..ledger.audit import Problem
from ..ledger.dataset import Dataset
from ..maintenance.compact import Compacted, compact
from ..maintenance.expire import Expired, expire
from ..maintenance.verify import Verified, verify
from ..model.errors import DamagedError
from ..publishing import releases
from ..query.releases import records
from ..records.settings import adopt
from .project import Verbs


class UpkeepVerbs(Verbs):
    def compact(self, dataset: str | None = None, *, force: bool = False) -> dict[str, Compacted]:
        """Merges small objects in one dataset or all, which changes no answer. `force` doesn't wait for quiet days."""
        return {
            each.name: compact(each, force=force) if _ready(each) else Compacted()
            for each in self._project.each(dataset)
        }

    def expire(self, dataset: str | None = None, *, dry_run: bool = False) -> dict[str, Expired]:
        """Records what `retention` no longer keeps, deletes what has had its `grace`, and sweeps orphans."""

        def once(each: Dataset) -> Expired:
            return expire(each) if _ready(each) else Expired()

        def rehearsed(each: Dataset) -> Expired:
            with self._project.rehearsal(each) as trial:
                return once(trial)

        return {each.name: rehearsed(each) if dry_run else once(each) for each in self._project.each(dataset)}

    def verify(self, dataset: str | None = None, *, reproduce: bool = False) -> dict[str, Verified]:
        """Checks every stored file, and lists the damage in `problems`. `reproduce` recomputes all results as well."""
        results = {each.name: verify(each, reproduce=reproduce) for each in self._project.each(dataset)}
        for name, result in results.items():
            # A damaged ledger has been reported already, and can't say which releases there are.
            with suppress(DamagedError):
                result.problems += _release_problems(self._project.dataset(name).head())
        return results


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
