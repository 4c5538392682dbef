"""One sensor family: its time, its sources and its channels."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import AfterValidator, Field, model_validator

from ..model.time import ALWAYS, EPOCH, HOUR, HOUR_US, TICK, hour_after, hour_of
from .channel import Channel
from .encoding import EncodingOptions
from .fields import Duration, Instant, OptionalDuration, Span, Zone
from .objectives import ServiceOptions
from .quality import QualityOptions
from .retention import UpkeepOptions
from .signal import SignalOptions
from .source import Source

RESERVED = {
    *("sid", "ts", "ts_device", "state_id", "delivery_id", "line", "received_ts"),
    *("date", "hour", "held", "window", "channel"),
}


def _channel_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w.-]*", name) or re.search("__|_qc(_|$)", name):
        raise ValueError(
            f"`{name}` can't name a channel. Use letters, digits and single underscores, without `_qc`, "
            "and give the file's header as `from`."
        )
    if name in RESERVED:
        raise ValueError(f"`{name}` is a column of sensorlake's own. Rename the channel, and add `from: {name}`.")
    return name


class DatasetSettings(QualityOptions, EncodingOptions, UpkeepOptions, ServiceOptions, SignalOptions):
    """Devices that report the same channels."""

    start: Instant = Field(description="The first window.")
    end: Instant | None = Field(None, description="The end of a finished campaign.")
    cadence: Span = Field(description="The time between readings; a device state may override it.")
    stamp: Literal["instant", "start", "end"] = Field("instant", description="What a reading's time marks.")
    snap: Span | None = Field(None, description="A stamp this near to the cadence's grid counts as lying on it.")
    close_after: Duration = Field(timedelta(minutes=5), description="How long after its end a window closes.")
    lateness_horizon: OptionalDuration = Field(timedelta(hours=72), description="Later amendments wait for a person.")
    hold: Literal["all", "revisions"] = Field("all", description="Which amendments wait, past the horizon.")
    expect_delivery: OptionalDuration = Field(None, description="Silence within this span is `awaiting`.")
    max_gap: Span | None = Field(None, description="Readings further apart aren't neighbours; default: 3 cadences.")
    max_future: Duration = Field(timedelta(hours=1), description="A time further ahead of its arrival is rejected.")
    future: Literal["wait", "reject"] = Field("wait", description="Whether such a line goes in once its time comes.")
    day_timezone: Zone = Field("UTC", description="Where days begin.")
    sources: tuple[Source, ...] = Field(min_length=1, description="One entry per kind of file.")
    channels: dict[Annotated[str, AfterValidator(_channel_name)], Channel] = Field(min_length=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("`end` must lie after `start`.")
        if self.snap and 2 * self.snap >= min(self.cadence, HOUR):
            raise ValueError("`snap` must be under half the `cadence`, and under 30m. Shorten it.")
        return self

    @property
    def time_unit(self) -> Literal["us", "ns"]:
        return "ns" if self.cadence < timedelta(milliseconds=1) else "us"

    @property
    def ticks_per_second(self) -> int:
        return 10**9 if self.time_unit == "ns" else 10**6

    @property
    def time_type(self) -> pl.Datetime:
        return pl.Datetime(self.time_unit, "UTC")

    @property
    def hours(self) -> range:
        """The windows from `start` to `end`."""
        return range(hour_of(self.start), hour_after(self.end) if self.end else ALWAYS.stop)

    @property
    def read_channels(self) -> dict[str, Channel]:
        """The channels whose values come from files. A former name is still a header, unless `from` says otherwise."""
        return {
            name: each.model_copy(update={"headers": (name, *each.was)}) if each.was and not each.headers else each
            for name, each in self.channels.items()
            if each.is_read
        }

    def position(self, column: str | pl.Expr = "ts") -> pl.Expr:
        """Where a corrected time counts as lying, in microseconds since 1970: just before it, if it is an end."""
        ticks = (pl.col(column) if isinstance(column, str) else column).cast(pl.Int64) - int(self.stamp == "end")
        return ticks // 1000 if self.time_unit == "ns" else ticks

    def hour(self, column: str = "ts") -> pl.Expr:
        """The window of a corrected time."""
        return self.position(column) // HOUR_US

    def device_position(self, column: str = "ts") -> pl.Expr:
        """Where a device's own time counts as lying, for raw windows and states."""
        return self.position(self.snapped(pl.col(column).cast(self.time_type)))

    def device_hour(self, column: str = "ts") -> pl.Expr:
        return self.device_position(column) // HOUR_US

    def snapped(self, time: pl.Expr, cadence: pl.Expr | None = None) -> pl.Expr:
        """The time, or the point of the grid that it lies within `snap` of. `cadence` is a device's, in microseconds.

        The grid has the multiples of the cadence since 1970, and for a cadence of whole hours, every hour.
        """
        if self.snap is None:
            return time
        cadence = pl.lit(self.cadence // TICK, pl.Int64) if cadence is None else cadence
        scale, ticks = 1000 if self.time_unit == "ns" else 1, time.cast(pl.Int64)
        step = pl.when(cadence % HOUR_US == 0).then(HOUR_US).otherwise(cadence) * scale
        nearest = (ticks + step // 2) // step * step
        # Readings that come faster than that allows would be moved onto each other.
        is_near = ((ticks - nearest).abs() <= self.snap // TICK * scale) & (2 * (self.snap // TICK) < cadence)
        return pl.when(is_near).then(nearest).otherwise(ticks).cast(self.time_type)

    def device_bound(self, time: datetime) -> datetime:
        """`start` or `end`, moved so that a device's own time is on the same side of it as its snapped one."""
        if self.snap is None:
            return time
        # A reading lies at or after a bound if its position does, which for an end stamp is a tick earlier.
        first = time + TICK * (self.stamp == "end")
        step = self.cadence if self.cadence % HOUR else HOUR
        ahead = (EPOCH - first + step / 2) % step - step / 2
        if abs(ahead) > self.snap:
            return time
        return time + ahead + (-self.snap if ahead >= 0 * TICK else self.snap + TICK)

    def gap_at(self, cadence: timedelta) -> timedelta:
        return self.max_gap or 3 * cadence

    def stored(self) -> dict[str, Any]:
        """The settings whole, as a commit keeps them."""
        return self.model_dump(mode="json", by_alias=True)
