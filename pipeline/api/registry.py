"""The verbs of reference datasets. They need a `registry.yaml`, and no project."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..ledger.dataset import working_memory
from ..model.time import system_clock
from ..registry import declaration
from ..registry.audit import audit
from ..registry.catalog import Catalog
from ..registry.server import LoopbackServer
from ..settings.project import DEFAULT_BUDGET
from ..store import open_store
from .project import project_in

DEFAULT_PORT = 8765


class Registry:
    """The reference datasets of a folder's `registry.yaml`.

    Wherever a scale is left out, it is that of `DATASET_SCALE`, or else `small`. Results are what `--json` prints.
    """

    def __init__(
        self,
        directory: str | Path = ".",
        *,
        _catalog: Catalog | None = None,
        _tell: Callable[[str], None] = lambda words: None,
    ) -> None:
        home = Path(os.path.abspath(directory))
        self._catalog = _catalog or _catalog_of(home, _tell)
        self._path = Path(directory) / declaration.FILE_NAME
        declaration.load(self._path)

    def __repr__(self) -> str:
        return f"<sensorlake registry: {', '.join(self.datasets)}>"

    @property
    def datasets(self) -> dict[str, list[str]]:
        """The scales of each dataset, by name."""
        return {name: list(each.scales) for name, each in declaration.load(self._path).datasets.items()}

    @staticmethod
    def audit(
        url: str | Path | Sequence[str | Path], *, name: str, _tell: Callable[[str], None] = lambda words: None
    ) -> dict[str, Any]:
        """A whole registry that locks these sources as they are now, or for `tpch` its generator. Changes nothing."""
        urls = [str(each) for each in ([url] if isinstance(url, str | Path) else url)]
        return audit(urls, name, working_memory(DEFAULT_BUDGET), _tell)

    def publish(
        self, name: str, scale: str | None = None, *, refresh: bool = False, dry_run: bool = False
    ) -> dict[str, Any]:
        """Publishes a scale. If it is there already, checks every byte and fetches nothing, but for a `refresh`."""
        return self._catalog.publisher(name, scale).publish(refresh=refresh, dry_run=dry_run)

    def verify(self, name: str, scale: str | None = None) -> dict[str, Any]:
        """Checks every byte of the active generation, and reports history and orphans. Writes nothing."""
        return self._catalog.publisher(name, scale).verify()

    def resolve(self, name: str, scale: str | None = None) -> dict[str, Any]:
        """The `manifest` and `objects` of the active generation: all of them verified, or an error."""
        return self._catalog.publisher(name, scale).resolve()

    def rollback(self, name: str, scale: str | None = None, *, manifest: str, dry_run: bool = False) -> dict[str, Any]:
        """Makes an earlier generation active again, if it is whole and meets today's locks."""
        return self._catalog.publisher(name, scale).rollback(manifest, dry_run=dry_run)

    def history(self, name: str, scale: str | None = None) -> dict[str, Any]:
        """Every switch of the pointer, and the orphans. It works on a damaged dataset too."""
        publisher = self._catalog.publisher(name, scale)
        return {"dataset": name, "scale": publisher.scale} | publisher.inventory()

    def server(self, port: int = DEFAULT_PORT) -> LoopbackServer:
        """A server on loopback that offers `resolve` at its `url`. Call its `serve_forever`."""
        from ..registry.routes import PATH, resolver

        return LoopbackServer(resolver(self.resolve), port, PATH)


def _catalog_of(home: Path, tell: Callable[[str], None]) -> Catalog:
    """On the project's lake and budget, if there is a project."""
    project = project_in(home)
    usual_store = partial(open_store, project.lake if project else "lake", home, project.acl if project else None)
    return Catalog(home, usual_store, system_clock, project.memory_budget if project else DEFAULT_BUDGET, tell)
