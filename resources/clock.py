"""The clock that windows close by."""

from datetime import datetime

import dagster as dg

from sensorlake.model.time import Clock, parse_time, system_clock


class ClockResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The real time, unless `fixed` or `SENSORLAKE_NOW` sets it for a replay."""

    fixed: str | None = None

    def now(self) -> datetime:
        return self.as_clock()()

    def as_clock(self) -> Clock:
        fixed = self.fixed
        return (lambda: parse_time(fixed)) if fixed else system_clock
