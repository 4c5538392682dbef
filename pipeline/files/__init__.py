"""The file tools. They need no project, and each stays within a `memory_budget` such as "512MiB"."""

from .tools.filter import filter
from .tools.gold import gold
from .tools.ingest import ingest
from .tools.split import split

__all__ = ["filter", "gold", "ingest", "split"]
