"""The map of devices by time: how complete each cell is, and the worst that happened in it."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...ledger import Snapshot
from ...model.flags import Flag
from ...model.time import HOUR, HOUR_US
from ...rules.periods import each_hour
from ...tables import objects
from ...tables.devices import states_of
from ..charts.style import EVENTS, FLAG_COLOURS

# A cell shows the last of these that is true of it.
STATES = {
    "none": ("not expected", "#ffffff"),
    "complete": ("complete", "#b9dfd1"),
    "partial": ("incomplete", "#e3efe0"),
    "empty": ("no values", "#b4bdc6"),
    "suspect": ("suspect readings", FLAG_COLOURS[Flag.SUSPECT]),
    "amended": ("backlog or amendment", EVENTS["amended"][1]),
    "failed": ("failed readings", FLAG_COLOURS[Flag.FAIL]),
    "held": ("held for a decision", EVENTS["held"][1]),
    "gap": ("gap", EVENTS["gap"][1]),
}
_CODES = {name: code for code, name in enumerate(STATES)}
_STEPS = (1, 2, 3, 6, 12, 24, 48, 168, 720, 8760)
_MAX_COLUMNS, _MIN_COLUMNS, _MAX_CELLS = 750, 40, 1_000_000
_COMPLETE = 0.9
# Of some cells together.
COMPLETENESS = (pl.col("filled").sum() / pl.col("n_hours").sum()).fill_nan(None)


@dataclass(frozen=True)
class Coverage:
    """`cells` has a row per `sid`, `channel` and `column`, each `step` hours wide. No channel means all of them."""

    hours: range
    step: int
    cells: pl.DataFrame
    # `channel`, `t` and `y`: the median of the devices' hourly means.
    medians: pl.DataFrame

    def devices(self, sids: list[str]) -> pl.DataFrame:
        """`sid`, `completeness`, and `trouble`: the share of its cells that call for a look, the worse ones double."""
        weight = (pl.col("state") > _CODES["complete"]).cast(pl.Int32) + (pl.col("state") >= _CODES["failed"])
        each = self._overall().group_by("sid").agg(completeness=COMPLETENESS, trouble=weight.mean())
        listed = pl.DataFrame({"sid": sids}, {"sid": pl.String}).join(each, "sid", "left", maintain_order="left")
        return listed.with_columns(pl.col("trouble").fill_null(0))

    @property
    def completeness(self) -> float | None:
        return self._overall().select(COMPLETENESS).item()  # type: ignore[no-any-return]

    def layers(self, sids: list[str], channels: list[str]) -> dict[str, Any]:
        """For the page: all channels, then each, as two bytes a cell, its state and its completeness in percent."""
        import numpy as np

        n_columns, layers = -(-len(self.hours) // self.step), []
        percent = (100 * pl.col("filled") / pl.col("n_hours")).fill_nan(0).round().cast(pl.UInt8)
        rows = pl.DataFrame({"sid": sids}, {"sid": pl.String}).with_row_index("row")
        for channel in (None, *channels):
            cells = (
                self.cells.filter(pl.col("channel").eq_missing(channel)).join(rows, "sid").with_columns(percent=percent)
            )
            grid = np.zeros((len(sids), n_columns, 2), np.uint8)
            grid[cells["row"].to_numpy(), cells["column"].to_numpy()] = cells.select("state", "percent").to_numpy()
            layers.append(b64encode(grid.tobytes()).decode())
        return {"step": self.step * 3_600_000, "columns": n_columns, "layers": layers, "states": list(STATES.values())}

    def _overall(self) -> pl.DataFrame:
        return self.cells.filter(pl.col("channel").is_null())


def known_sids(snapshot: Snapshot) -> list[str]:
    """The devices that have readings or a state."""
    return sorted({*snapshot.table("roster").drop_nulls("hour")["sid"], *(s.sid for s in states_of(snapshot))})


def coverage(snapshot: Snapshot, hours: range, n_devices: int, events: pl.DataFrame) -> Coverage:
    channels = list(snapshot.settings.channels)
    n_columns = min(_MAX_COLUMNS, max(_MIN_COLUMNS, _MAX_CELLS // (max(1, n_devices) * (len(channels) + 1))))
    least = max(len(hours) / n_columns, snapshot.settings.cadence / HOUR)
    step = next((step for step in _STEPS if step >= least), _STEPS[-1])
    chunk = step * -(-168 // step)
    parts = [_measured(snapshot, hours[at : at + chunk], hours.start, step) for at in range(0, len(hours) or 1, chunk)]
    each, medians = (pl.concat(frames) for frames in zip(*parts, strict=True))
    # A channel that a device doesn't have at all takes nothing from its completeness.
    fitted = each.filter((pl.col("n_values").sum() > 0).over("sid", "channel"))
    overall = fitted.group_by("sid", "column").agg(
        pl.col("filled", "n_hours").mean(), pl.col("n_values", "n_suspect", "n_failed").sum()
    )
    cells = pl.concat([each, overall], how="diagonal_relaxed")
    happened = _happened(events, hours, step).join(pl.DataFrame({"channel": [None, *channels]}), how="cross")
    cells = cells.join(happened, ["sid", "channel", "column"], "full", coalesce=True, nulls_equal=True).fill_null(0)
    cells = cells.with_columns(n_hours=pl.col("n_hours") + pl.col("gap")).with_columns(state=_state())
    return Coverage(hours, step, cells.select("sid", "channel", "column", "state", "filled", "n_hours"), medians)


def _measured(snapshot: Snapshot, hours: range, origin: int, step: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    columns = ["channel", "mean", "n", "n_suspect", "n_failed", "completeness"]
    rows = objects.read(snapshot, "hourly", hours, None, columns)
    cells = rows.group_by("sid", "channel", column=(pl.col("_hour") - origin) // step).agg(
        pl.col("n_suspect", "n_failed").sum(),
        filled=pl.col("completeness").sum(),
        n_hours=pl.len(),
        n_values=(pl.col("n") + pl.col("n_suspect") + pl.col("n_failed")).sum(),
    )
    median = pl.when(pl.col("mean").count() >= 3).then(pl.col("mean").median())
    return cells, rows.group_by("channel", t=pl.col("_hour") * HOUR_US + HOUR_US // 2).agg(y=median)


def _happened(events: pl.DataFrame, hours: range, step: int) -> pl.DataFrame:
    """How many hours of each cell were a gap, amended or held."""
    kinds = ("gap", "amended", "held")
    hour, hour_end = (
        (pl.col(edge).dt.epoch("us") // HOUR_US).clip(hours.start, hours.stop) for edge in ("start", "end")
    )
    spans = events.filter(pl.col("kind").is_in(kinds)).select("sid", "kind", hour=hour, hour_end=hour_end)
    spread = each_hour(spans.filter(pl.col("hour") < pl.col("hour_end")), "at")
    by_cell = spread.group_by("sid", column=(pl.col("at") - hours.start) // step)
    return by_cell.agg((pl.col("kind") == kind).sum().alias(kind) for kind in kinds)


def _state() -> pl.Expr:
    is_true = {name: pl.col(name) > 0 for name in ("gap", "held", "amended")} | {
        "failed": pl.col("n_failed") > 0,
        "suspect": pl.col("n_suspect") > 0,
        "empty": pl.col("n_values") == 0,
        "partial": pl.col("filled") < _COMPLETE * pl.col("n_hours"),
    }
    return pl.max_horizontal(_CODES["complete"], *(holds * _CODES[name] for name, holds in is_true.items()))
