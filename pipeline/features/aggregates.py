"""Hourly and daily aggregates per device, straight from refined readings."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.flags import Flag
from ..model.runs import begins
from ..model.threads import MANY_ROWS, in_threads
from ..model.time import TICK, TIME, micros
from ..settings import DatasetSettings
from .groups import Groups
from .statistics import NAMES, statistics


def aggregate(
    rows: pl.DataFrame, periods: pl.DataFrame, cadences: pl.DataFrame, settings: DatasetSettings
) -> pl.DataFrame:
    """A row per device, period and channel, wherever the device has a reading.

    `rows` are refined rows sorted by sid and time, with `_position` in microseconds and, for each counter,
    `<name>__series`. They may begin before the periods. `cadences` has `sid`, `since` and `cadence` for each change.
    """
    counters = [name for name, channel in settings.channels.items() if channel.kind == "counter"]
    rows = rows.with_columns(_steps(name, _used(name, settings), settings) for name in counters)
    rows = rows.filter(pl.col("_position").is_between(periods["start"][0], periods["end"][-1], closed="left"))
    if rows.is_empty():
        return pl.DataFrame()
    rows = rows.with_columns(_period=_period_of(rows["_position"], periods))
    groups = Groups(rows.select(begins("sid", "_period")).to_series())
    keys = rows.select("sid", "_period")[groups.starts]
    keys = keys.hstack(periods.select("start", "end", "date", _hour="hour")[keys["_period"]])
    opens, n_expected = _slots(rows, keys, groups, cadences, settings)
    keys = keys.select("sid", "date", "_hour", window=pl.col("start").cast(TIME), n_expected=n_expected)

    each = in_threads(
        lambda name: _of_channel(rows, name, groups, opens, settings),
        sorted(settings.channels),
        worthwhile=len(rows) >= MANY_ROWS,
    )
    tables = [keys.with_columns(**columns) for columns in each]
    by_key = np.arange(keys.height * len(tables)).reshape(len(tables), -1).T.ravel()
    table = pl.concat(tables)[by_key]
    return table.with_columns(completeness=np.minimum(table["_filled"].to_numpy() / table["n_expected"].to_numpy(), 1))


def _of_channel(
    rows: pl.DataFrame, name: str, groups: Groups, opens: NDArray[np.bool_], settings: DatasetSettings
) -> dict[str, Any]:
    """A channel's columns. `opens` marks the first row of each cadence slot."""
    kind, flags = settings.channels[name].kind, rows[f"{name}_qc"].to_numpy()
    uses = rows.select(_used(name, settings)).to_series().to_numpy()
    n, found = groups.count(uses), {}
    if kind != "text":
        values = rows[f"{name}__step" if kind == "counter" else name].to_numpy()
        found = statistics(kind, groups, values if uses.all() else np.where(uses, values, np.nan))
    return {
        "channel": pl.lit(name),
        **{
            key: pl.Series(found[key], nan_to_null=True) if key in found else pl.lit(None, pl.Float64)
            for key in (*NAMES, "_east", "_north")
        },
        "n": n,
        "n_suspect": groups.count(flags == Flag.SUSPECT.value),
        "n_failed": groups.count(flags == Flag.FAIL.value),
        "_filled": n if opens.all() else _filled_slots(groups, opens, uses),
    }


def _used(name: str, settings: DatasetSettings) -> pl.Expr:
    return pl.all_horizontal(pl.col(f"{name}_qc") != code for code in (*settings.exclude_flags, Flag.MISSING.value))


def _period_of(positions: pl.Series, periods: pl.DataFrame) -> pl.Series:
    lengths = (periods["end"] - periods["start"]).unique()
    if len(lengths) == 1:
        return (positions - periods["start"][0]) // lengths[0]  # type: ignore[no-any-return]
    return periods["start"].search_sorted(positions, side="right") - 1


def _steps(name: str, used: pl.Expr, settings: DatasetSettings) -> pl.Expr:
    """A counter's increase since its last used reading. A fall is a reset to zero."""

    def before(column: str) -> pl.Expr:
        return pl.when(used).then(column).forward_fill().shift()

    elapsed = pl.col("_position") - before("_position")
    known = (before("sid") == pl.col("sid")) & (before(f"{name}__series") == pl.col(f"{name}__series"))
    rise = pl.col(name) - before(name)
    # Where a new clock offset shuffles readings, a fall is no reset: the lower value was taken first.
    step = pl.when(rise >= 0).then(rise).when(pl.col("ts_device") > before("ts_device")).then(pl.col(name))
    return pl.when(known & (elapsed <= settings.counter_gap // TICK)).then(step).alias(f"{name}__step")


def _slots(
    rows: pl.DataFrame, keys: pl.DataFrame, groups: Groups, cadences: pl.DataFrame, settings: DatasetSettings
) -> tuple[NDArray[np.bool_], pl.Series]:
    """Which rows are the first of their cadence slot, and how many slots each group has from `start` to `end`."""
    default, stop = settings.cadence // TICK, micros(settings.end) if settings.end else 2**62
    keys = keys.with_columns(pl.col("start", "end").clip(micros(settings.start), stop)).with_row_index("_group")
    pieces = pl.concat(
        [keys.select(pl.col("sid").unique(), since=-(2**62), cadence=default), cadences], how="vertical_relaxed"
    )
    pieces = pieces.sort("sid", "since").filter(begins("sid", "cadence"))
    pieces = pieces.with_columns(until=pl.col("since").shift(-1, fill_value=2**62).over("sid"))
    start, end = pl.max_horizontal("start", "since"), pl.min_horizontal("end", "until")
    pieces = keys.join(pieces, on="sid").select("_group", "cadence", start=start, length=end - start)
    pieces = pieces.filter(pl.col("length") > 0).sort("_group", "start")
    counts = pieces.group_by("_group").agg(n=(-(-pl.col("length") // pl.col("cadence"))).sum())
    n_expected = keys.join(counts, on="_group", how="left", maintain_order="left")["n"].fill_null(1)

    position = rows["_position"].to_numpy()
    if pieces.height == keys.height == counts.height:
        # Readings that lie a whole cadence apart can't share a slot.
        if (opens := _or_first(np.diff(position) >= pieces["cadence"].to_numpy().max(), groups)).all():
            return opens, n_expected
        origin, cadence = (np.repeat(pieces[name].to_numpy(), groups.sizes) for name in ("start", "cadence"))
    else:
        placed = pl.DataFrame({"_group": np.repeat(keys["_group"].to_numpy(), groups.sizes), "at": position})
        placed = placed.join_asof(pieces, left_on="at", right_on="start", by="_group", check_sortedness=False)
        origin, cadence = placed["start"].fill_null(0).to_numpy(), placed["cadence"].fill_null(default).to_numpy()
    slots = position - (position - origin) % cadence
    return _or_first(slots[1:] != slots[:-1], groups), n_expected


def _or_first(steps: NDArray[np.bool_], groups: Groups) -> NDArray[np.bool_]:
    """For each row, what holds of the step to it. For the first of a group, true."""
    holds = np.concatenate([[True], steps])
    holds[groups.starts] = True
    return holds


def _filled_slots(groups: Groups, opens: NDArray[np.bool_], uses: NDArray[np.bool_]) -> NDArray[np.int64]:
    at = np.flatnonzero(opens)
    filled = np.zeros(len(opens), np.bool_)
    filled[at] = np.logical_or.reduceat(uses, at)
    return groups.count(filled)
