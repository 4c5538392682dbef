"""A folder's `registry.yaml`, with the store that it publishes to."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..ledger.dataset import working_memory
from ..model.errors import UsageError, nearest
from ..model.time import Clock
from ..store import Store, open_store
from .declaration import FILE_NAME, load, scale_of
from .publisher import Publisher


@dataclass(frozen=True)
class Catalog:
    """The file is read for each question, so that a server or a daemon never answers from old locks."""

    home: Path
    # Gives the store for a registry that names no `lake` of its own.
    usual_store: Callable[[], Store]
    clock: Clock
    memory_budget: int
    tell: Callable[[str], None] = lambda words: None

    def publisher(self, name: str, scale: str | None) -> Publisher:
        declaration, chosen = load(self.home / FILE_NAME), scale_of(scale)
        if (reference := declaration.datasets.get(name)) is None:
            raise UsageError(f"{FILE_NAME} has no dataset `{name}`. {nearest(name, declaration.datasets)}")
        if chosen not in reference.scales:
            raise UsageError(f"{name} has no scale `{chosen}` in {FILE_NAME}. It has: {', '.join(reference.scales)}.")
        store = open_store(declaration.lake, self.home) if declaration.lake else self.usual_store()
        memory = working_memory(self.memory_budget)
        return Publisher(name, chosen, reference, store, self.home, self.clock, memory, self.tell)
