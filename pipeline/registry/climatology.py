"""Reference datasets as climatology tables. The rows go on record with the settings, so the check itself stays pure."""

import tempfile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..checks.builtin.climatology import Period
from ..files.inputs import tables_in
from ..files.trees import naming
from ..generations.checksums import Json
from ..model.errors import SettingsError
from ..settings import DatasetSettings
from .catalog import Catalog
from .contracts import contract_format
from .sources import SCHEME, Address, Published

_SPANS = {"months": ("month", "first_month", "last_month"), "days": ("day", "first_day", "last_day")}
_BOUNDS = {flag: (f"{flag}_min", f"{flag}_max") for flag in ("suspect", "fail")}
_SHAPE = (
    "A climatology table has `month` or `day` (of the year), or `first_` and `last_` of either; and `suspect_min` "
    "with `suspect_max`, `fail_min` with `fail_max`, or all four."
)


def with_tables(catalog: Catalog, settings: DatasetSettings) -> DatasetSettings:
    """The settings, with each climatology `table` read into `periods`, and the digest of its manifest beside them."""
    channels = {
        name: channel.model_copy(update={"checks": channel.checks | {"climatology": _filled(catalog, name, options)}})
        for name, channel in settings.channels.items()
        if naming_tables(options := channel.checks.get("climatology"))
    }
    return settings.model_copy(update={"channels": settings.channels | channels}) if channels else settings


def references_of(settings: DatasetSettings) -> list[str]:
    """The reference datasets that a sensor dataset names, as sources or as climatology tables."""
    checks = [channel.checks.get("climatology") for channel in settings.channels.values()]
    tables = [options["table"] for options in naming_tables(checks)]
    named = [source.path for source in settings.sources] + tables
    return sorted({Address.parse(text).name for text in named if text.startswith(SCHEME)})


def naming_tables(options: Any) -> list[Json]:
    """The options that name a `table`. Overrides for some devices or dates may have their own."""
    if isinstance(options, dict):
        return ([options] if options.get("table") else []) + naming_tables(list(options.values()))
    return [found for each in options for found in naming_tables(each)] if isinstance(options, list) else []


def _filled(catalog: Catalog, channel: str, options: Any) -> Any:
    if isinstance(options, list):
        return [_filled(catalog, channel, each) for each in options]
    if not isinstance(options, dict):
        return options
    filled = {key: _filled(catalog, channel, value) for key, value in options.items()}
    if not (table := options.get("table")):
        return filled
    if len(found := Address.parse(table).objects(catalog)) != 1:
        raise SettingsError(f"{table} must name one file, and names {len(found)}. `registry resolve` lists them.")
    (published,) = found
    periods = [_period(table, number, row) for number, row in _rows(published, table, channel, catalog.memory_budget)]
    if not periods:
        raise SettingsError(f"{table} has no row for `{channel}`. {_SHAPE}")
    # Periods in the settings come last, and so stand where they overlap the table's.
    return filled | {"manifest": published.generation.digest, "periods": [*periods, *options.get("periods", ())]}


def _rows(published: Published, table: str, channel: str, memory: int) -> list[tuple[int, Json]]:
    """Numbered. Where there is a column `channel`, only that channel's."""
    if (format := contract_format(published.facts["name"])) is None:
        raise SettingsError(f"{table} is no table. Name a CSV, Parquet, JSON Lines or xlsx file.")
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch, naming(table):
        with open(path := Path(scratch, "table"), "wb") as file:
            published.copy_to(file)
        sheet = next(iter(tables_in(path, format, memory).values()))
        rows = [row for batch in sheet.batches() for row in batch.rename(str.lower).iter_rows(named=True)]
    return [(number, row) for number, row in enumerate(rows, 1) if row.get("channel") in (None, channel)]


def _period(table: str, number: int, row: Json) -> Json:
    period = {key: [row.get(edge, row.get(only)) for edge in edges] for key, (only, *edges) in _SPANS.items()}
    period |= {flag: [row.get(low), row.get(high)] for flag, (low, high) in _BOUNDS.items()}
    try:
        checked = Period.model_validate({key: ends for key, ends in period.items() if ends != [None, None]})
    except ValidationError:
        raise SettingsError(f"{table}, row {number}: {row} is no period. {_SHAPE}") from None
    return checked.model_dump(mode="json", exclude_none=True)
