"""A table's columns in the words of the CF conventions."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ..model import udunits
from ..model.errors import UsageError
from ..model.flags import Flag
from ..settings.quantities import QUANTITIES
from ..tables.optional.filled import METHODS
from .table import ExportTable
from .verdicts import MEANINGS, verdict_columns

READINGS, AGGREGATES = ("raw", "refined"), ("hourly", "daily", "network_hourly", "network_daily")
_TESTS = {
    "range": "gross_range",
    "spike": "spike",
    "rate_of_change": "rate_of_change",
    "flat_line": "flat_line",
    "stuck": "flat_line",
    "climatology": "climatology",
    "attenuated_signal": "attenuated_signal",
    "cross_sensor": "neighbor",
    "consistency": "multi_variate",
}
_METHODS = {"mean": "mean", "min": "minimum", "max": "maximum", "std": "standard_deviation", "sum": "sum"}
_COUNTS = {
    "n": "readings used",
    "n_expected": "readings expected",
    "n_suspect": "suspect readings",
    "n_failed": "failed readings",
    "n_devices": "devices used",
    "n_devices_expected": "devices expected",
    "completeness": "completeness",
}


@dataclass(frozen=True)
class Variable:
    """`absent` stands where a device has no row; if None, the fill value does. `ancillary` are columns too."""

    column: str
    attributes: dict[str, Any]
    ancillary: tuple[str, ...] = ()
    absent: int | None = None


def described(table: ExportTable) -> tuple[pl.DataFrame, list[Variable]]:
    """One row per `sid` and `ts`, sorted, and what each of the other columns is."""
    if table.name in READINGS:
        channels = [name for name in table.snapshot.settings.channels if name in table.rows.columns]
        return table.rows, [variable for name in channels for variable in _reading(table, name)]
    rows = table.rows if table.name == "filled" else table.rows.rename({"window": "ts"})
    rows = rows if "sid" in rows.columns else rows.with_columns(sid=pl.lit("network"))
    wide, variables = rows.select("sid", "ts").unique(), list[Variable]()
    for (name,), part in rows.sort("channel").group_by("channel", maintain_order=True):
        if table.name == "filled":
            codes = pl.col("method").replace_strict(METHODS, range(len(METHODS)), return_dtype=pl.Int8)
            part, own = part.with_columns(codes), _estimate(table, name)
        else:
            own = _aggregate(table, name, part)
        columns = (
            pl.col(each.column.removeprefix(name).removeprefix("__") or "value").alias(each.column) for each in own
        )
        wide, variables = wide.join(part.select("sid", "ts", *columns), ["sid", "ts"], "left"), variables + own
    return wide.sort("sid", "ts").cast({pl.Int64: pl.Int32}), variables


def names(columns: list[str], taken: set[str]) -> dict[str, str]:
    """A name that CF allows for each column: ASCII letters, digits and underscores, and distinct in any case."""
    found: dict[str, str] = {}
    taken = set(taken)
    for column in columns:
        name = re.sub(r"[^A-Za-z0-9]+", "_", column)
        name = name if name[0].isalpha() else f"v{name}"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        found[column] = name
    return found


def _reading(table: ExportTable, name: str) -> list[Variable]:
    settings, about = table.snapshot.settings, _about(table, name)
    codes = {"flag_values": np.array(list(MEANINGS), np.int8), "flag_meanings": " ".join(MEANINGS.values()).upper()}
    tests = {f"{name}_qc": ("aggregate_quality_flag", "summary")} | {
        column: (f"{_TESTS[check]}_test_quality_flag" if check in _TESTS else "quality_flag", check)
        for check, column in verdict_columns(settings, name).items()
    }
    flags = [
        Variable(
            column,
            {"standard_name": standard_name, "long_name": f"{about['long_name']}: {check} flag", **codes},
            absent=Flag.MISSING.value,
        )
        for column, (standard_name, check) in tests.items()
    ]
    return [Variable(name, about, tuple(tests)), *flags]


def _aggregate(table: ExportTable, name: str, rows: pl.DataFrame) -> list[Variable]:
    statistics = [s for s in _METHODS if s in rows.columns and (rows[s].count() or s == "mean")]
    counts = [count for count in _COUNTS if count in rows.columns]
    about, ancillary = _about(table, name), tuple(f"{name}__{count}" for count in counts)
    variables = [_uncertainty(name, about)] if "uncertainty" in rows.columns and rows["uncertainty"].count() else []
    of_the_mean = tuple(each.column for each in variables)
    for statistic in statistics:
        own = {"long_name": f"{about['long_name']}: {statistic}", "cell_methods": f"time: {_METHODS[statistic]}"}
        if statistic == "std" and "units_metadata" in about:
            own["units_metadata"] = "temperature: difference"
        variables.append(Variable(f"{name}__{statistic}", about | own, ancillary + of_the_mean * (statistic == "mean")))
    return variables + [
        Variable(f"{name}__{count}", {"long_name": f"{about['long_name']}: {_COUNTS[count]}", "units": "1"})
        for count in counts
    ]


def _estimate(table: ExportTable, name: str) -> list[Variable]:
    about = _about(table, name)
    codes = {"flag_values": np.arange(len(METHODS), dtype=np.int8), "flag_meanings": " ".join(METHODS)}
    beside = (
        Variable(f"{name}__method", {"long_name": f"{about['long_name']}: method", **codes}),
        _uncertainty(name, about),
    )
    return [Variable(name, about, tuple(each.column for each in beside)), *beside]


def _uncertainty(name: str, about: dict[str, Any]) -> Variable:
    own = {"long_name": f"{about['long_name']}: half-width of the 95% band"}
    own |= {"units_metadata": "temperature: difference"} if "units_metadata" in about else {}
    return Variable(f"{name}__uncertainty", about | own)


def _about(table: ExportTable, name: str) -> dict[str, Any]:
    channel = table.snapshot.settings.channels[name]
    about = {"long_name": channel.desc or name}
    if name in table.mask.channels:
        about["comment"] = "Masked as personal data."
    if len(stated := table.unit_of(name)) > 1:
        raise UsageError(
            f"The raw values of `{name}` are in {' and '.join(stated)}, and a NetCDF variable has one unit. "
            "Export `refined`, or narrow with --sid, --from and --to."
        )
    if not stated:
        return about
    usual = QUANTITIES[channel.quantity][0] if channel.quantity else None
    beside = next((unit for unit in (channel.unit, channel.source_unit) if unit and unit != stated[0]), usual)
    # CF writes what UDUNITS has no name for as a pure number.
    return about | {"units": "1"} | udunits.attributes(stated[0], beside)
