"""The aggregates of any period, computed from the refined readings when they are asked for."""

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import polars as pl

from ..derive.aggregates import Aggregation
from ..features.pooling import slice_hours
from ..features.statistics import NAMES
from ..ledger import Snapshot, marks
from ..model.errors import ExpiredError, UsageError
from ..model.time import ALWAYS, EPOCH, HOUR, HOUR_US, TICK, iso, micros, time_of
from ..rules.coverage import SERIES, edges_of
from ..rules.fold import stacked
from ..rules.intervals import Every
from ..rules.periods import consecutive, wholly_closed
from ..tables import staleness
from ..tables.catalog import DERIVED, zone_of
from ..tables.optional.filled import require_fill
from .approved import Approved
from .scope import Scope
from .stretches import quarter

# What a result leaves out, and why.
NOTICES = logging.getLogger("sensorlake.resample")
_WEEKS = 4 * 7 * 24
_KEY = ("sid", "window", "channel")
# Rows in any order, of some consecutive periods.
_Stretch = Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Resampling:
    """What is asked beyond the scope. `partial` asks for the period that is not over, too."""

    every: Every
    min_completeness: float = 0.0
    filled: bool = False
    partial: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.min_completeness <= 1:
            raise UsageError(f"--min-completeness is a share from 0 to 1, such as 0.8, not {self.min_completeness:g}.")


def resample(snapshot: Snapshot, scope: Scope, asked: Resampling, max_rows: int) -> pl.DataFrame:
    """The periods that start in the scope, each whole, as `hourly` has its hours.

    About `max_rows` readings are held at once, which changes no bit of the result.
    """
    return pl.concat(resampled_stretches(snapshot, scope, asked, max_rows)).sort(_KEY)


def resampled_stretches(snapshot: Snapshot, scope: Scope, asked: Resampling, max_rows: int) -> Iterator[pl.DataFrame]:
    """The same by stretches of time, one at least. Each has up to a `quarter` of the rows, or one hour or period."""
    channels = scope.channels_of(snapshot)
    if asked.filled:
        require_fill(snapshot.settings, channels)
    schema = DERIVED["daily" if asked.every.has_dates else "hourly"].columns(snapshot.settings)
    schema |= {"n_filled": pl.Int64()} if asked.filled else {}
    none, said = pl.DataFrame(schema=schema), set[str]()
    statistics = pl.col(name for name in (*NAMES, "uncertainty") if name in schema)

    def finished(stretch: _Stretch) -> pl.DataFrame:
        rows = pl.concat([none, *(stacked(none, each).select(none.columns).cast(none.schema) for each in stretch)])
        rows = rows.sort(_KEY).with_columns(pl.when(pl.col("completeness") >= asked.min_completeness).then(statistics))
        return scope.mask(rows, DERIVED["daily"].roles)

    if isinstance(snapshot, Approved):
        return map(finished, chain([[]], _approved(snapshot, scope, asked, max_rows, said)))
    return map(finished, chain([[]], _Work(snapshot, scope, asked, max_rows, said).stretches()))


def _approved(snapshot: Approved, scope: Scope, asked: Resampling, max_rows: int, said: set[str]) -> Iterator[_Stretch]:
    if asked.filled or asked.partial:
        raise UsageError("Neither estimates nor unfinished periods are approved. Drop --filled and --partial.")
    if snapshot.in_scope.is_empty():
        return
    first, stop = snapshot.in_scope.select(pl.col("start").min(), pl.col("end").max()).row(0)
    settings = snapshot.settings
    first, stop = max(first, settings.start, scope.start or first), min(stop, settings.end or stop, scope.end or stop)

    def aggregate(then: Snapshot, sids: list[str], channels: list[str], span: range) -> Iterator[pl.DataFrame]:
        start, end = EPOCH + span.start * TICK, EPOCH + span.stop * TICK
        own = Scope(scope.now, scope.mask, tuple(sids), tuple(channels), start, end)
        return chain.from_iterable(_Work(then, own, asked, max_rows, said).stretches())

    if first < stop:
        edges = edges_of(asked.every.over(micros(first), micros(stop)))
        n_periods = max(1, quarter(max_rows) // snapshot.pieces.n_unique(list(SERIES)))
        for part in pairwise([*edges[:-1].gather_every(n_periods), edges[-1]]):
            yield (scope.narrow(rows, "window") for rows in snapshot.by_period(edges, aggregate, part=range(*part)))


@dataclass(frozen=True)
class _Work:
    """Cuts a question into what fits in memory: by time, and then by device. What is `said` is not said again."""

    snapshot: Snapshot
    scope: Scope
    asked: Resampling
    max_rows: int
    said: set[str]

    def stretches(self) -> Iterator[_Stretch]:
        snapshot, scope = self.snapshot, self.scope
        aggregation = Aggregation.of(snapshot, scope.channels_of(snapshot), self.asked.filled)
        for batch in self._batches():
            if (periods := self._published(batch)).height:
                found = (scope.narrow(rows, None) for rows in self._results(aggregation, periods) if rows.height)
                yield (rows.with_columns(cutoff=snapshot.number, cutoff_ts=snapshot.ts) for rows in found)

    def _results(self, aggregation: Aggregation, periods: pl.DataFrame) -> Iterator[pl.DataFrame]:
        length = self.asked.every.length
        n_hours = slice_hours(self.snapshot.settings.cadence, length)
        if length > n_hours * HOUR:
            return (aggregation.in_slices(each, n_hours, self._devices) for each in periods.iter_slices(1))
        return (aggregation.at_once(run, sids) for run in consecutive(periods) for sids in self._devices(run))

    @property
    def _sources(self) -> list[str]:
        return ["refined", "filled"] if self.asked.filled else ["refined"]

    @cached_property
    def _span(self) -> range:
        """The microseconds of the periods that start in the scope and hold a closed window."""
        closed, scope, every = self.snapshot.closed, self.scope, self.asked.every
        if not closed:
            return range(0)
        first = every.over(closed.start * HOUR_US, closed.start * HOUR_US + 1)["start"][0]
        stop = closed.stop * HOUR_US

        def next_start(time: int) -> int:
            return int(every.over((at := min(max(time, first), stop)) - 1, at)["end"][0])

        return range(
            next_start(micros(scope.start) if scope.start else first),
            next_start(micros(scope.end) if scope.end else stop),
        )

    @cached_property
    def _sizes(self) -> pl.DataFrame:
        """`hour` and `n_records` of the windows that have rows."""
        records = self.snapshot.table("derivations", range(self._span.start // HOUR_US, -(-self._span.stop // HOUR_US)))
        records = records.filter(pl.col("table").is_in(self._sources), pl.col("n_records") > 0)
        return records.group_by("hour").agg(pl.col("n_records").sum()).sort("hour")

    def _batches(self) -> Iterator[pl.DataFrame]:
        """Consecutive periods, one at least. Times without readings are passed over."""
        at, every, n_channels = self._span.start, self.asked.every, len(self.scope.channels_of(self.snapshot))
        n_devices = len(self.scope.sids) or self.snapshot.table("roster").height
        n_readings, n_hours = pl.col("n_records").cum_sum(), pl.col("hour") - pl.col("hour").first()
        # A device has a row per channel in each period in which it has a reading.
        n_results = n_channels * pl.min_horizontal(
            n_readings, n_devices * ((n_hours + 1) * (HOUR / every.length)).ceil()
        )
        fits = n_readings + n_hours * (HOUR // every.length) <= self.max_rows, n_results <= quarter(self.max_rows)
        while at < self._span.stop and (sizes := self._sizes.filter(pl.col("hour") >= at // HOUR_US)).height:
            fitting = sizes.filter(fits)
            stop = min((sizes["hour"][max(0, fitting.height - 1)] + 1) * HOUR_US, self._span.stop)
            periods = every.over(max(at, sizes["hour"][0] * HOUR_US), stop)
            yield (periods := periods.head(max(1, int((periods["end"] <= stop).sum()))))
            at = periods["end"][-1]

    def _published(self, periods: pl.DataFrame) -> pl.DataFrame:
        """Those that can be computed whole. No other may pass for a period with few readings."""
        snapshot, closed = self.snapshot, self.snapshot.closed
        is_gone = pl.col("hour").clip(closed.start) < self._kept_from
        if self._kept_from > closed.start and periods.select(is_gone.any()).item():
            lost = f"retention has removed readings that are needed before {iso(time_of(self._kept_from))}"
            if self.scope.start:
                raise ExpiredError(f"{snapshot.dataset_name}: {lost}. Move --from, or query `hourly` or `daily`.")
            self._say(f"Earlier periods are left out: {lost}.")
        periods = periods.filter(~is_gone)
        kept = periods if self.asked.partial else wholly_closed(snapshot.settings, periods, closed)
        if kept.height < periods.height:
            since = iso(EPOCH + periods["start"][kept.height] * TICK)
            self._say(f"The period from {since} is left out, as it is not over. --partial gives it so far.")
        stale = pl.concat(staleness.directly_stale(snapshot, DERIVED[name]) for name in self._sources).sort("hour")
        if (is_unborn := _holds(kept, stale.filter("is_new")["hour"])).any():
            self._say("Periods with hours that have not been computed yet are left out. Run `sensorlake run`.")
        elif _holds(kept, stale["hour"]).any():
            self._say("Changes since the last run are not in these numbers yet. Run `sensorlake run`.")
        return kept.filter(~is_unborn)

    @cached_property
    def _kept_from(self) -> int:
        """The first window for which retention has left all that it takes. A counter looks further back."""
        expired, back = self.snapshot.mark(marks.EXPIRED), 0
        channels = self.snapshot.settings.channels
        if any(channels[name].kind == "counter" for name in self.scope.channels_of(self.snapshot)):
            back = -staleness.input_hours(self.snapshot, DERIVED["hourly"], range(1))[0].start
        horizons = [expired[zone] for name in self._sources if (zone := zone_of(name)) in expired]
        return max((hour + back for hour in horizons if hour > self.snapshot.closed.start), default=ALWAYS.start)

    def _say(self, notice: str) -> None:
        if notice not in self.said:
            self.said.add(notice)
            NOTICES.info(notice)

    def _devices(self, periods: pl.DataFrame) -> list[Collection[str] | None]:
        """Groups of the devices in scope, each small enough for these periods."""
        snapshot, hours = self.snapshot, range(periods["hour"][0], periods["hour_end"][-1])
        n_rows = self._sizes.filter(pl.col("hour").is_between(hours.start, hours.stop - 1))["n_records"].sum()
        if n_rows <= self.max_rows:
            return [self.scope.sids or None] if n_rows else []
        # A device may have nothing but estimates in these hours.
        hours = staleness.input_hours(snapshot, DERIVED["filled"], hours)[0] if self.asked.filled else hours
        each = []
        for span in staleness.input_hours(snapshot, DERIVED["refined"], hours):
            for at in range(0, len(span), _WEEKS):
                readings = self.scope.narrow(snapshot.table("readings", span[at : at + _WEEKS]), None)
                each.append(readings.group_by("sid").agg(pl.col("n_records").sum()))
        sizes = pl.concat(each).group_by("sid").sum().sort("sid")
        groups = sizes.group_by(group=pl.col("n_records").cum_sum() // self.max_rows, maintain_order=True).agg("sid")
        return list(groups["sid"].to_list())


def _holds(periods: pl.DataFrame, hours: pl.Series) -> pl.Series:
    """Whether each period holds any of these sorted hours."""
    return hours.search_sorted(periods["hour"], "left") < hours.search_sorted(periods["hour_end"], "left")
