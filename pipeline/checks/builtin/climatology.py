"""QARTOD's climatology test."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import polars as pl
from pydantic import BeforeValidator, Field, model_validator

from ...model.flags import Flag
from ...model.time import TICK, parse_zone
from ...settings import Channel
from ...settings.fields import Section, Zone, listed
from ..base import Condition, settled
from ..series import Series
from .range import Bounds, inside, require_ascending


def _first_and_last(value: Any) -> Any:
    if not 1 <= len(ends := listed(value)) <= 2:
        raise ValueError("give the first and the last, such as [12, 2] for the months December to February.")
    return ends[0], ends[-1]


Month = Annotated[int, Field(ge=1, le=12)]
Day = Annotated[int, Field(ge=1, le=366)]


class Period(Section):
    """The bounds for some months or days of the year, first and last included. It may run across New Year."""

    months: Annotated[tuple[Month, Month], BeforeValidator(_first_and_last)] | None = None
    days: Annotated[tuple[Day, Day], BeforeValidator(_first_and_last)] | None = None
    suspect: Bounds | None = None
    fail: Bounds | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.months) == bool(self.days) or not (self.suspect or self.fail):
            raise ValueError("a period has either `months` or `days`, and `suspect` bounds, `fail` bounds or both.")
        return self


class Climatology(Condition):
    """Flags a reading outside what is usual for the time of year. Where periods overlap, the later one stands."""

    shorthand = "periods"

    periods: tuple[Period, ...] = ()
    timezone: Zone = Field("UTC", description="Where days and months begin.")
    table: str | None = Field(None, description="Periods in a reference dataset: registry://NAME[@SCALE]/FILE.")
    manifest: str | None = Field(None, description="The manifest that `table` was read from; set on adoption.")

    @model_validator(mode="before")
    @classmethod
    def _bounds_belong_to_periods(cls, given: Any) -> Any:
        if isinstance(given, dict) and (given.get("suspect") or given.get("fail")):
            raise ValueError("bounds belong to `periods`, each like {months: [12, 2], suspect: [-15, 12]}.")
        return given

    def limits(self) -> dict[Flag, Any]:
        return dict.fromkeys((Flag.SUSPECT, Flag.FAIL) if self.periods or self.table else ())

    def require_fit(self, name: str, channels: Mapping[str, Channel]) -> None:
        super().require_fit(name, channels)
        require_ascending((each for p in self.periods for each in (p.suspect, p.fail) if each), channels[name])

    def scores(self, series: Series) -> dict[Flag, pl.Expr]:
        days = series.rows.select(self._local_date()).to_series()
        calendar = days.unique().to_frame("day")
        day, chosen = pl.col("day").dt, [pl.lit(None, pl.UInt32)]
        for index, period in enumerate(self.periods):
            holds = (
                inside(day.month(), period.months)
                if period.months
                else inside(day.ordinal_day(), period.days or (0, 0))
            )
            chosen.insert(0, pl.when(holds).then(pl.lit(index, pl.UInt32)))
        which = days.replace_strict(calendar["day"], calendar.with_columns(of=pl.coalesce(chosen))["of"])
        return {
            Flag.SUSPECT: _within(series, [period.suspect for period in self.periods], which),
            Flag.FAIL: _within(series, [period.fail for period in self.periods], which),
        }

    def _local_date(self) -> pl.Expr:
        offset = parse_zone(self.timezone).utcoffset(None)
        if offset is not None:
            return (pl.col("_position") + offset // TICK).cast(pl.Datetime("us")).dt.date()
        return pl.col("_position").cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.timezone).dt.date()


def _within(series: Series, bounds: list[Bounds | None], which: pl.Series) -> pl.Expr:
    """Whether each value lies inside the bounds of its row's period; empty without any."""
    ends = pl.DataFrame([each or (None, None) for each in bounds], dict.fromkeys("ab", pl.Float64), orient="row")
    low, high = (pl.lit(end.gather(which)) for end in ends)
    value = series.value if (noise := series.noise) is None else settled(series.value, noise, low, high)
    return pl.when(low <= high).then((value >= low) & (value <= high)).otherwise((value >= low) | (value <= high))
