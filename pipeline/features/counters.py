"""What a running total has gained at each reading.

Its rises count. So does its value after a reset, which is a fall toward zero that lasts. A lone bad reading, a dip,
and a jump away and back again add nothing. What is a jump is judged against the counter's usual rise.
"""

from datetime import timedelta
from zoneinfo import ZoneInfo

import polars as pl

from ..model.reach import Reach
from ..model.runs import begins
from ..model.time import HOUR, TICK, TIME, parse_zone
from ..settings import DatasetSettings
from ..settings.counters import Restarts

# In usual rises: the least that makes a jump, and the most that a counter gains by its first reading after a reset.
_JUMP, _FRESH = 10, 20
_AT, _VALUE, _TOTAL, _USUAL = pl.col("at"), pl.col("value"), pl.col("total"), pl.col("usual")


def patience(settings: DatasetSettings, max_gap: timedelta) -> timedelta:
    """How soon a counter must be back for what lay between to count as bad readings."""
    return min(max(max_gap, HOUR / 2), settings.counter_gap)


def reach(settings: DatasetSettings, max_gap: timedelta) -> Reach:
    return Reach(back=2 * _block(settings), forward=2 * patience(settings, max_gap))


def increases(readings: pl.DataFrame, settings: DatasetSettings, restarts: Restarts | None) -> pl.DataFrame:
    """`row` and `step` of the readings whose step is known.

    `readings` are in the order in which they were taken. They have `row`, `value`, `device` and `series` (numbers),
    `at` (the position), `patience` in microseconds, and the `modulus` at which the value wraps, or none.
    """
    rows = readings.with_columns(run=begins("device", "series").cum_sum())
    rows = _from_each_restart(rows, settings, restarts) if restarts else rows
    rows = _in_runs(rows.drop("device", "series"), begins("run") | (_AT.diff().abs() > settings.counter_gap // TICK))
    # Most counters only ever rise, and their steps need no judging.
    falls = (_VALUE < _before(_VALUE)) | (_VALUE - _before(_VALUE) > 0.9 * pl.col("modulus"))
    rows = rows.with_columns(falls=falls.fill_null(False)).with_columns(pl.col("falls").any().over("run"))
    steady = rows.filter(~pl.col("falls")).select("row", step=_VALUE - _before(_VALUE))
    if not rows["falls"].any():
        return steady.drop_nulls()
    judged = _steps(_without_excursions(_without_lone_readings(_in_blocks(rows.filter("falls"), settings))))
    return pl.concat([steady, judged.filter("is_own").select("row", "step")]).drop_nulls()


def _block(settings: DatasetSettings) -> timedelta:
    return settings.counter_gap + patience(settings, settings.gap_at(settings.cadence))


def _in_blocks(rows: pl.DataFrame, settings: DatasetSettings) -> pl.DataFrame:
    """Each fixed block of time as runs of its own, with the block before it and the first rows after it.

    So a step may rest on all that came before it in its run, and still doesn't depend on where a batch begins.
    """
    length, rows = _block(settings) // TICK, rows.with_row_index("order")
    ahead = rows.filter(_AT % length <= 2 * pl.col("patience").max())
    copies = [
        part.with_columns(block=_AT // length + shift, is_own=shift == 0)
        for part, shift in ((rows, 0), (rows, 1), (ahead, -1), (ahead.filter(2 * pl.col("patience") > length), -2))
    ]
    return _in_runs(pl.concat(copies).sort("block", "order"), begins("block", "run"))


def _without_lone_readings(rows: pl.DataFrame) -> pl.DataFrame:
    """Leaves out each reading that lies far above or below two neighbours which agree. Adds the unwrapped `total`."""
    is_followed = ~pl.col("first").shift(-1) & (_AT.shift(-1) - _AT <= pl.col("patience"))
    before, after = _before(_VALUE), pl.when(is_followed).then(_VALUE.shift(-1))
    is_high = (_VALUE > before) & (_VALUE - after > 2 * (after - before).abs()) & ~_toward_zero(after, before)
    is_low = (_VALUE < before) & (after - _VALUE > 5 * (before - after).clip(0)) & ~_keeps_pace()
    rows = rows.with_columns(is_followed=is_followed.fill_null(False)).filter(~(is_high | is_low).fill_null(False))
    rows = _in_runs(rows, begins("run"))

    rise, modulus = _VALUE - _before(_VALUE), pl.when(_before(_VALUE) <= pl.col("modulus")).then("modulus")
    turn = pl.when((-rise > modulus / 2) | _keeps_pace()).then(modulus).when(rise > 0.9 * modulus).then(-modulus)
    return rows.with_columns(turn=turn.fill_null(0)).with_columns(total=_VALUE + pl.col("turn").cum_sum().over("run"))


def _keeps_pace() -> pl.Expr:
    """Whether a fall is a wrap even if it is short, since the counter went about as far round the time before."""
    rise, modulus = _VALUE - _before(_VALUE), pl.col("modulus")
    return ((-rise > modulus / 10) & (rise + modulus <= 2 * _before(rise % modulus))).fill_null(False)


def _without_excursions(rows: pl.DataFrame) -> pl.DataFrame:
    """Leaves out the readings between a jump and its prompt return. A later return gets the `level` that it regains."""
    rows = _with_falls(rows)
    rise = pl.col("rise")
    is_jump = rise > pl.coalesce(_JUMP * _USUAL, _before(_VALUE))
    rows = rows.with_columns(*_last("drop", pl.col("is_drop")), *_last("jump", is_jump))

    def lands(kind: str) -> pl.Expr:
        is_abrupt = (rise.abs() > _JUMP * pl.col(f"{kind}_usual")).fill_null(True)
        return is_abrupt & ((_TOTAL - pl.col(f"{kind}_from")).abs() <= rise.abs() / 5)

    regained = _before(_TOTAL) - pl.col("drop_to")
    is_up = (rise > 0) & lands("drop") & (regained <= (pl.col("drop_from") - pl.col("drop_to")) / 10)
    is_down = (rise < 0) & lands("jump") & (_VALUE > (_FRESH * pl.col("jump_usual")).fill_null(0))
    rows = rows.with_columns(
        since=pl.when(is_up).then("drop_at").when(is_down).then("jump_at"),
        level=pl.when(is_up).then(pl.col("drop_from") + regained.clip(0)).when(is_down).then(_TOTAL),
    )
    is_prompt = _AT - pl.col("since") <= pl.col("patience")
    rows = rows.with_columns(
        since=pl.when(is_prompt).then("since"), level=pl.when(~is_prompt).then("level"), is_back=is_prompt
    )
    is_away = (_AT >= pl.col("since").backward_fill().over("run")) & ~pl.col("is_back").fill_null(False)
    rows = _with_falls(_in_runs(rows.filter(~is_away.fill_null(False)), begins("run")))
    # Nothing shows yet whether such a fall lasts. The next reading will be held against the one before it.
    is_unproven = pl.col("is_drop") & ~pl.col("is_followed") & ~pl.col("is_reset") & pl.col("level").is_null()
    return _with_falls(_in_runs(rows.filter(~is_unproven), begins("run")))


def _with_falls(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds each `rise`, the `usual` one before it, and whether it `is_drop` (too deep for a dip) or even `is_reset`."""
    rows = rows.with_columns(rise=_TOTAL - _before(_TOTAL))
    at = (rows["rise"] > 0).arg_true()
    medians = rows[at].select(pl.col("rise").rolling_quantile(0.5, "lower", 9, min_samples=1).over("run")).to_series()
    known = pl.Series([None], dtype=pl.Float64).new_from_index(0, rows.height).scatter(at, medians)
    rows = rows.with_columns(usual=known).with_columns(usual=_before(_USUAL.forward_fill().over("run")))

    fall, before = -pl.col("rise"), _before(_VALUE)
    is_deep = (fall > 0) & _toward_zero(_VALUE, before)
    is_far = ((fall > before.abs() / 10) & (fall > _JUMP * _USUAL)) | (_USUAL.is_null() & (fall > before.abs() / 4))
    is_low = (_VALUE <= before / 10) | _USUAL.is_null()
    is_fresh = (_VALUE <= _FRESH * _USUAL).fill_null(False) | (pl.col("is_followed") & is_low)
    return rows.with_columns(
        is_drop=(is_deep | is_far).fill_null(False), is_reset=(is_deep & is_fresh).fill_null(False)
    )


def _steps(rows: pl.DataFrame) -> pl.DataFrame:
    """Each step is what the total exceeds its highest since the last drop, so that a dip is not counted twice."""
    level = pl.col("level")
    rows = rows.with_columns(stretch=(pl.col("first") | pl.col("is_drop") | level.is_not_null()).cum_sum())
    highest = _before(pl.max_horizontal(_TOTAL, level).cum_max().over("stretch"))
    gain = pl.when(level.is_not_null()).then(_TOTAL - level).when("is_reset").then(_VALUE).otherwise(_TOTAL - highest)
    return rows.with_columns(step=gain.clip(0))


def _from_each_restart(rows: pl.DataFrame, settings: DatasetSettings, restarts: Restarts) -> pl.DataFrame:
    """Each period as a run of its own, which begins with a zero.

    A reading at the very time of a restart is the last of the old period, unless it has fallen.
    """
    stamp = _AT + int(settings.stamp == "end")
    rows = rows.with_columns(clock=(_on_the_clock(stamp, settings, restarts) - restarts.at // TICK).cast(pl.Datetime))
    own, ending = ((pl.col("clock") - by).dt.truncate(restarts.every) for by in (0 * TICK, TICK))
    has_fallen = (_VALUE < _VALUE.shift()) & ~begins("run", ending)
    rows = rows.with_columns(period=pl.when(has_fallen).then(own).otherwise(ending)).with_row_index("order")
    restart = _AT - (pl.col("clock") - pl.col("period")).dt.total_microseconds()
    # What a new instrument shows first was not gathered here.
    is_swapped = begins("run") & ~begins("device") & (_AT - _AT.shift() <= settings.counter_gap // TICK)
    opening = rows.filter(begins("run", "period") & ~is_swapped)
    zeros = opening.with_columns(row=pl.lit(None, rows["row"].dtype), value=0.0, at=restart)
    both = pl.concat([zeros, rows]).sort("order", maintain_order=True)
    return both.with_columns(run=begins("run", "period").cum_sum()).drop("order", "clock", "period")


def _on_the_clock(micros: pl.Expr, settings: DatasetSettings, restarts: Restarts) -> pl.Expr:
    zone = parse_zone(restarts.timezone or settings.day_timezone)
    if not isinstance(zone, ZoneInfo):
        return micros + (zone.utcoffset(None) or 0 * TICK) // TICK
    local = micros.cast(TIME).dt.convert_time_zone(zone.key)
    offset = local.dt.base_utc_offset()
    # The hour that autumn repeats has restarts of its own.
    is_hourly = isinstance(restarts.every, timedelta) and restarts.every <= HOUR
    return micros + (offset if is_hourly else offset + local.dt.dst_offset()).dt.total_microseconds()


def _in_runs(rows: pl.DataFrame, first: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(first=first.fill_null(True)).with_columns(run=pl.col("first").cum_sum())


def _before(column: pl.Expr) -> pl.Expr:
    return pl.when(~pl.col("first")).then(column.shift())


def _toward_zero(value: pl.Expr, before: pl.Expr) -> pl.Expr:
    return value.abs() < before / 2


def _last(kind: str, happens: pl.Expr) -> list[pl.Expr]:
    """Of the last such event before each row: when, from what total to what, and the usual rise until then."""
    index = _before(pl.when(happens).then(pl.int_range(pl.len())).forward_fill())
    index = pl.when(pl.col("run").gather(index) == pl.col("run")).then(index)
    facts = {"at": _AT, "from": _before(_TOTAL), "to": _TOTAL, "usual": _USUAL}
    return [fact.gather(index).alias(f"{kind}_{name}") for name, fact in facts.items()]
