"""The file tools. They need no project, and each stays within a `memory_budget` such as "512MiB"."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ..model.errors import UsageError
from ..model.time import system_clock
from ..settings import ProjectSettings
from ..settings.fields import Size
from ..store import LocalStore, open_store
from .tools import filter as _filter
from .tools import gold as _gold
from .tools import ingest as _ingest
from .tools import split as _split
from .trees import local, require_apart, require_folder

__all__ = ["filter", "gold", "ingest", "split"]
DEFAULT_BUDGET: int = ProjectSettings.model_fields["memory_budget"].default
_Place = str | Path
_Budget = int | str


def ingest(
    source: _Place, destination: _Place, *, normalize: bool | None = None, memory_budget: _Budget = DEFAULT_BUDGET
) -> _ingest.Ingested:
    """Copies a folder byte for byte. With `normalize`, its tables become Parquet."""
    return _ingest.ingest(local(source), local(destination), normalize, _bytes(memory_budget))


def split(
    file: _Place, folder: _Place, *, max_rows: int, format: str | None = None, memory_budget: _Budget = DEFAULT_BUDGET
) -> _split.Split:
    """Writes `<stem>_part_001.<format>` and so on, by default in the file's own format."""
    return _split.split(local(file), local(folder), max_rows, format, _bytes(memory_budget))


def filter(
    source: _Place,
    clean: _Place,
    trash: _Place,
    *,
    rules: str | Sequence[str],
    partition: _filter.Partitions = (),
    memory_budget: _Budget = DEFAULT_BUDGET,
) -> _filter.Filtered:
    """Writes the rows that pass every rule to `clean`, and the others, with an `audit_error_code`, to `trash`."""
    rules = [rules] if isinstance(rules, str) else rules
    return _filter.filter_tree(local(source), local(clean), local(trash), rules, partition, _bytes(memory_budget))


def gold(
    clean: _Place,
    destination: _Place,
    *,
    version: str,
    table: str | None = None,
    memory_budget: _Budget = DEFAULT_BUDGET,
) -> _gold.Gold:
    """Publishes a Parquet tree as a version of a table, in a folder or at s3://bucket/prefix."""
    source, store = local(clean), open_store(str(destination), Path())
    if isinstance(store, LocalStore):
        require_apart(source, store.root)
        require_folder(store.root)
    table = table or Path(store.uri("")).name
    return _gold.gold(source, store, table, str(version), system_clock, _bytes(memory_budget))


def _bytes(budget: _Budget) -> int:
    try:
        return int(TypeAdapter(Size).validate_python(budget))
    except ValidationError:
        raise UsageError(f"`{budget}` is no memory budget. Write it like 512MiB or 2GiB.") from None
