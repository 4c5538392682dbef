"""The verbs of releases."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from ..model.errors import UsageError
from ..model.time import hour_after, hour_of, local_midnight, parse_time, time_of
from ..publishing import releases
from ..publishing.contents import Citation
from ..query.releases import records
from ..store import LocalStore, open_store
from .project import Names, Time, Verbs, names
from .registry import Registry


class PublishingVerbs(Verbs):
    def create_release(
        self,
        dataset: str,
        name: str,
        *,
        by: str,
        reason: str,
        start: Time | None = None,
        end: Time | None = None,
        allow_pending: bool = False,
        title: str | None = None,
        authors: Names = None,
        license: str | None = None,
        doi: str | None = None,
        unmask: bool = False,
    ) -> dict[str, Any]:
        """Freezes the closed windows from `start` up to `end` in a folder that can be cited and checked anywhere.

        A bare date means the local day.
        """
        zone = self._project.dataset(dataset).settings.day_timezone
        first, last = _edge(start, "--from", zone, hour_of), _edge(end, "--to", zone, hour_after)
        mask = self._project.mask(dataset, unmask)
        citation = Citation(title, names(authors), license, doi)
        request = releases.Request(name, by, reason, first, last, allow_pending, citation, mask)
        return releases.create(self._project.signed(dataset, by, reason), request)

    def releases(self, dataset: str | None = None) -> list[dict[str, Any]]:
        """Each release, oldest first, with its `uri` and whether it is `outdated`."""
        heads = [each.head() for each in self._project.each(dataset)]
        return [releases.described(head, name) for head in heads for name in records(head)]

    def verify_release(self, dataset: str, name: str) -> dict[str, Any]:
        """Checks every byte of a release against its manifest, and that against the ledger. Raises on damage."""
        return releases.verify(self._project.dataset(dataset).head(), name)

    @property
    def registry(self) -> Registry:
        """The reference datasets of the `registry.yaml` beside the settings."""
        return Registry(self.directory, _catalog=self._project.catalog)


def _edge(time: Time | None, option: str, zone: str, window: Callable[[datetime], int]) -> datetime | None:
    """A local day may begin amid a window, which the release then holds whole."""
    if not time:
        return None
    return time_of(window(midnight)) if (midnight := local_midnight(time, zone)) else parse_time(time, option)


def verify_release(folder: str | Path) -> dict[str, Any]:
    """Checks a release's folder, wherever it has been copied to, with no project. Raises on damage."""
    store = open_store(str(folder), Path())
    if isinstance(store, LocalStore) and not store.root.is_dir():
        raise UsageError(f"{folder}: no such folder. Name a release's folder, or a dataset and a release.")
    return releases.verify_folder(store)
