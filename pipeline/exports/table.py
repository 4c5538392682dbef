"""A table made ready to leave the lake: values with their flags and their units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, count

import polars as pl

from ..ledger import Snapshot
from ..model.flags import Flag
from ..model.ids import DELIVERY
from ..model.time import iso
from ..model.units import unit_column
from ..model.version import VERSION
from ..query.approved import Approved
from ..query.catalog import query
from ..query.form import AS_STORED, Form
from ..query.masking import NO_MASK, Mask
from ..query.scope import Scope
from ..query.stretches import spooled, stretches
from ..rules.fold import stacked
from ..tables import objects
from ..tables.catalog import DERIVED
from ..tables.devices import clock_offsets
from ..tables.raw import folded
from ..tables.roles import WIDE
from ..tables.storage.manifests import descriptions
from .verdicts import MEANINGS

FLAG_LEGEND = ", ".join(f"{code} {meaning.replace('_', ' ')}" for code, meaning in MEANINGS.items())


@dataclass(frozen=True)
class ExportTable:
    """`units` has, row for row, a column for each channel that has one in `rows`."""

    snapshot: Snapshot
    name: str
    rows: pl.DataFrame
    units: pl.DataFrame
    scope: Scope
    form: Form

    @property
    def mask(self) -> Mask:
        return self.scope.mask

    def with_units(self) -> pl.DataFrame:
        """The rows with `temp_unit` after each channel's column, or with `unit` where a row is about one channel.

        A wide table has no room for them, and `about` has them instead.
        """
        rows, channels = self.form(self.rows, self.snapshot, self.name, self.scope), self.snapshot.settings.channels
        if self.form.wide:
            return rows
        if not self.units.width and self.name in DERIVED and "channel" in rows.columns and "unit" not in rows.columns:
            units = {name: channel.unit for name, channel in channels.items()}
            return rows.with_columns(unit=pl.col("channel").replace_strict(units, default=None, return_dtype=pl.String))
        columns, taken = [], set(channels)
        for values in rows:
            columns.append(values)
            if values.name in self.units.columns:
                # A channel may itself be called `temp_unit`.
                name = next(each for n in count(1) if (each := f"{values.name}{'_' * n}unit") not in taken)
                taken.add(name)
                columns.append(self.units[values.name].alias(name))
        return pl.DataFrame(columns)

    def unit_of(self, channel: str) -> list[str]:
        """The units of a channel's values. Raw values have several if the files did."""
        found = []
        if channel in self.units.columns:
            found = self.units[channel].filter(self.rows[channel].is_not_null()).drop_nulls().unique().sort().to_list()
        unit = self.snapshot.settings.channels[channel].unit
        return found or ([unit] if unit else [])

    def sample(self) -> "ExportTable":
        """A few rows with all that a file's layout goes by: each unit, each channel's statistics, the finest times."""
        kinds = [pl.selectors.datetime().dt.nanosecond() % step == 0 for step in (10**6, 10**9)]
        kinds = [kind.name.prefix(f"{at} ") for at, kind in enumerate(kinds)]
        if "channel" in self.rows.columns:
            kinds += [pl.col("channel"), pl.selectors.float().is_null()]
        keep = self.rows.select(pl.struct(kinds).is_first_distinct()).to_series()
        for units in self.units:
            keep |= units.set(self.rows[units.name].is_null(), None).is_first_distinct()
        return replace(
            self, rows=self.rows.filter(keep), units=self.units.filter(keep) if self.units.width else self.units
        )

    def about(self) -> dict[str, object]:
        """What a reader needs to know of where the table is from, and of what it holds."""
        snapshot, channels = self.snapshot, self.snapshot.settings.channels
        about: dict[str, object] = {
            "dataset": snapshot.dataset_id,
            "table": self.name,
            "commit": snapshot.number,
            "committed": iso(snapshot.ts),
            "producer": f"sensorlake {VERSION}",
            "flags": FLAG_LEGEND,
            "units": {name: " | ".join(units) for name in channels if (units := self.unit_of(name))},
            "descriptions": descriptions(snapshot.settings),
        }
        about |= {"approvals": ", ".join(snapshot.ids)} if isinstance(snapshot, Approved) else {}
        about |= {"statistic": self.form.wide} if self.form.wide else {}
        return about | ({"masked": self.mask.notice} if self.mask else {})


def table(snapshot: Snapshot, name: str, scope: Scope, form: Form = AS_STORED) -> ExportTable:
    if name == "raw":
        # Only the values can tell which of them are missing, so they are masked last.
        rows, units = raw_with_units(snapshot, replace(scope, mask=NO_MASK))
        return ExportTable(snapshot, name, scope.mask(_with_flags(snapshot, scope, rows), WIDE), units, scope, form)
    rows, channels = query(snapshot, name, scope), snapshot.settings.channels
    if name == "versions":
        units = _version_units(snapshot, scope, rows)
    elif name == "refined":
        units = pl.DataFrame(
            [pl.repeat(c.unit, rows.height, eager=True).alias(n) for n, c in channels.items() if c.unit and n in rows]
        )
    else:
        units = pl.DataFrame()
    return ExportTable(snapshot, name, rows, units, scope, form)


def pooled(samples: Sequence[ExportTable]) -> ExportTable:
    """What stands for a whole table, from the samples of its stretches."""
    rows, units = (stacked(*each) for each in zip(*((s.rows, s.units) for s in samples), strict=True))
    return replace(samples[0], rows=rows, units=units)


def in_batches(
    snapshot: Snapshot, name: str, scope: Scope, form: Form, max_rows: int
) -> tuple[Iterator[pl.DataFrame], ExportTable]:
    """The rows with their units, in at least one batch, and a sample that stands for them all."""
    if len(scopes := stretches(snapshot, name, scope, max_rows)) == 1:
        whole = table(snapshot, name, scope, form)
        return iter([whole.with_units()]), whole
    samples = []

    def read(part: Scope) -> ExportTable:
        samples.append((stretch := table(snapshot, name, part, form)).sample())
        return stretch

    if form.wide:
        batches = form.spread(snapshot, name, scope, (read(part).rows for part in scopes))
    else:
        batches = spooled(name, (read(part).with_units() for part in scopes))
    return chain(iter([next(batches)]), batches), pooled(samples)


def raw_with_units(snapshot: Snapshot, scope: Scope) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `raw` table and, row for row, the unit of each of its values."""
    channels = [name for name in scope.channels_of(snapshot) if name in snapshot.settings.read_channels]
    return with_units(snapshot, scope, folded(snapshot, scope.hours, scope.sids or None, channels, scope.times))


def with_units(snapshot: Snapshot, scope: Scope, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Likewise for any folded rows."""
    rows, channels = scope.narrow(rows, "ts"), [name for name in scope.channels_of(snapshot) if name in rows.columns]
    return scope.mask(rows.select("sid", "ts", *channels), WIDE), _stated(snapshot, rows, channels)


def _version_units(snapshot: Snapshot, scope: Scope, rows: pl.DataFrame) -> pl.DataFrame:
    channels = [name for name in snapshot.settings.read_channels if name in rows.columns]
    columns = ["_delivery", "_line", *map(unit_column, channels)]
    stored = [objects.read(snapshot, kind, scope.hours, scope.sids or None, columns) for kind in ("raw", "held")]
    key = ["sid", "ts", "delivery_id", "line"]
    each = stacked(*stored).with_columns(DELIVERY.column("_delivery"), line="_line").unique(key)
    return _stated(snapshot, rows.select(key).join(each, key, "left", maintain_order="left"), channels)


def _stated(snapshot: Snapshot, rows: pl.DataFrame, channels: list[str]) -> pl.DataFrame:
    units = []
    for name in channels:
        if (channel := snapshot.settings.channels[name]).unit:
            stated = pl.col(unit_column(name)) if unit_column(name) in rows.columns else pl.lit(None, pl.String)
            units.append(pl.coalesce(pl.lit(channel.source_unit, pl.String), stated, pl.lit(channel.unit)).alias(name))
    return rows.with_columns(units).select(unit.meta.output_name() for unit in units)


def _with_flags(snapshot: Snapshot, scope: Scope, rows: pl.DataFrame) -> pl.DataFrame:
    """Raw rows with the verdicts on their refined values. Those of an open window are not yet evaluated."""
    slack = max((abs(offset) for _, offset in clock_offsets(snapshot)), default=timedelta(0))
    slack += snapshot.settings.snap or timedelta(0)
    wider = replace(scope, start=scope.start and scope.start - slack, end=scope.end and scope.end + slack)
    refined = query(snapshot, "refined", wider)
    channels = rows.columns[2:]
    flags = {
        name: [c for c in refined.columns if c == f"{name}_qc" or c.startswith(f"{name}_qc_")] for name in channels
    }
    verdicts = refined.select("sid", *(column for each in flags.values() for column in each), ts="ts_device")
    columns = []
    for name in channels:
        unjudged = pl.when(pl.col(name).is_null()).then(Flag.MISSING.value).otherwise(Flag.NOT_EVALUATED.value)
        columns += [pl.col(name), *(pl.col(column).fill_null(unjudged).cast(pl.Int8) for column in flags[name])]
    verdicts = verdicts.unique(["sid", "ts"])
    return rows.join(verdicts, ["sid", "ts"], "left", maintain_order="left").select("sid", "ts", *columns)
