"""`--approved`: a snapshot that has only approved data, each piece read from the commit that its approval pins."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TypeVar

import polars as pl

from ..derive.recompute import computed
from ..ledger import Snapshot, marks
from ..model.errors import UsageError
from ..model.flags import channel_of
from ..model.ids import APPROVAL
from ..model.time import ALWAYS, HOUR_US, TIME, overlap
from ..rules import coverage
from ..rules.coverage import SERIES
from ..rules.fold import stacked
from ..rules.periods import periods
from ..settings import Channel, DatasetSettings
from ..tables import approvals, objects
from ..tables.catalog import DERIVED, columns_of
from ..tables.names import renamed_since, with_names
from .scope import Scope

# Rows with `sid`, `channel` and `window`, from a snapshot, for devices, channels and the periods in a span.
Aggregator = Callable[[Snapshot, list[str], list[str], range], Iterable[pl.DataFrame]]
_T = TypeVar("_T")
_SPAN = (*SERIES, "start", "end", "pin")


class _Pieced(objects.Overlay):
    """A snapshot whose refined readings are those of some pieces. A cell outside them is empty, as is its verdict."""

    def __init__(self, below: Snapshot, pieces: pl.DataFrame) -> None:
        super().__init__(below)
        self.pieces = pieces

    def mark(self, mark: marks.Mark[_T]) -> _T:
        """Retention has removed nothing of a piece."""
        return mark.unset() if mark.name == marks.EXPIRED.name else self.below.mark(mark)

    def read(
        self,
        table: str,
        hours: objects.Hours,
        sids: Collection[str] | None,
        columns: Sequence[str] | None = None,
        times: tuple[datetime, datetime] | None = None,
    ) -> pl.DataFrame:
        key = DERIVED["refined"].key
        schema = columns_of("refined", self.settings)
        schema = {name: dtype for name, dtype in schema.items() if columns is None or name in (*key, *columns)}
        parts = [pl.DataFrame(schema=schema | {"_hour": pl.Int64()})]
        for group in approvals.alike(self._near(hours, sids)):
            rows = stacked(parts[0], approvals.as_approved(self.below, "refined", group, hours))
            owners = dict(group.group_by("channel").agg("sid").iter_rows())
            is_approved = {name: pl.col("sid").is_in(owners.get(name, [])) for name in self.settings.channels}
            cells = {name: is_approved.get(channel_of(name)[0], True) for name in parts[0].columns}
            parts.append(rows.select(pl.when(is_shown).then(name).alias(name) for name, is_shown in cells.items()))
        rows = pl.concat(parts)
        if len(parts) > 2 and rows.select(key).is_duplicated().any():
            # The channels of one reading were approved at different times.
            return rows.group_by(key).agg(pl.all().drop_nulls().last()).select(rows.columns)
        return rows

    def _near(self, hours: objects.Hours, sids: Collection[str] | None) -> pl.DataFrame:
        return approvals.narrowed(self.pieces, _hull(hours), None if sids is None else list(sids))


class Approved(_Pieced):
    """A snapshot's approved data within a scope. Its settings describe each approved channel as it was then."""

    def __init__(self, below: Snapshot, scope: Scope, max_rows: int) -> None:
        # A period that starts in the scope may end long after it, so only the settings go by the scope's time.
        pieces = approvals.narrowed(approvals.pieces(below), ALWAYS, scope.sids or None)
        super().__init__(below, pieces := pieces.filter(pl.col("channel").is_in(scope.channels) | (not scope.channels)))
        self.in_scope = scope.narrow(pieces.with_columns(pl.col("start", "end").cast(TIME)), "start", "end")
        self.settings, self._max_rows = _as_described(below, self.in_scope), max_rows

    @property
    def ids(self) -> list[str]:
        return [APPROVAL.spell(number) for number in self.in_scope["approval"].unique().sort()]

    def require(self, table: str) -> None:
        if table not in approvals.TABLES:
            raise UsageError(f"`{table}` is not approved. --approved goes with: {', '.join(approvals.TABLES)}.")

    def live(self, table: str, hours: objects.Hours, sids: Collection[str] | None) -> pl.DataFrame:
        found, hours = [objects.live(self.below, table, range(0))], _hull(hours)
        for group in approvals.alike(self._near(hours, sids)):
            pin, start, end = group.select("pin", "start", "end").row(0)
            own = overlap(hours, range(start // HOUR_US - 25 * (table == "daily"), -(-end // HOUR_US)))
            found.append(objects.live(self.below.as_of(pin), table, own, group["sid"].unique().to_list()))
        return pl.concat(found).unique("key").sort("hour", "sid", "t0", "key")

    def read(
        self,
        table: str,
        hours: objects.Hours,
        sids: Collection[str] | None,
        columns: Sequence[str] | None = None,
        times: tuple[datetime, datetime] | None = None,
    ) -> pl.DataFrame:
        self.require(table)
        if table == "refined":
            return super().read(table, hours, sids, columns)
        derived, hull = DERIVED[table], _hull(hours)
        none = pl.DataFrame(schema=derived.columns(self.settings) | {"_hour": pl.Int64()})
        if (near := self._near(range(hull.start - 25, hull.stop + 25), sids)).is_empty():
            return none

        def aggregate(then: Snapshot, devices: list[str], channels: list[str], span: range) -> Iterator[pl.DataFrame]:
            if derived.grain == "day" and then.settings.day_timezone != self.settings.day_timezone:
                raise UsageError(_apart(self, "days", then.settings.day_timezone, self.settings.day_timezone))
            if not (own := overlap(hull, range(span.start // HOUR_US, span.stop // HOUR_US))):
                return
            if isinstance(then, _Pieced):
                batch = periods(then.settings, derived.grain, own).filter(
                    pl.col("start") >= span.start, objects.among(own)
                )
                yield computed(then, derived, batch, self._max_rows, devices) if batch.height else none
            else:
                yield objects.read(then, table, own, devices)

        parts = self.by_period(approvals.edges(self, table, near), aggregate, near)
        return stacked(none, *parts).select(none.columns).filter(objects.among(hours, "_hour"))

    def by_period(
        self, edges: pl.Series, aggregate: Aggregator, pieces: pl.DataFrame | None = None, part: range | None = None
    ) -> Iterator[pl.DataFrame]:
        """The aggregates of the periods between these edges that are wholly approved, under today's names.

        One that lies within a piece is made from that piece's commit. One that several share is made from their
        readings, by the settings and states of the latest. A `part` leaves just the periods from one edge to another.
        """
        pieces = (self.pieces if pieces is None else pieces).select(_SPAN)
        pieces = pieces.filter(pl.col("start") < edges[-1], pl.col("end") > edges[0])
        within, shared = coverage.whole(pieces, edges, self.settings), _shared_periods(pieces, edges, self.settings)
        for is_shared, spans in ((False, within), (True, shared)):
            cut = spans.with_columns(pl.col("start", "end").clip(part.start, part.stop)) if part else spans
            for group in approvals.alike(cut.filter(pl.col("start") < pl.col("end"))):
                pin, start, end = group.select("pin", "start", "end").row(0)
                then = _up_to(self.below, pieces, pin) if is_shared else self.below.as_of(pin)
                # The period may reach beyond the scope, into a piece of another unit.
                _as_described(self.below, coverage.shared(pieces, group.drop("pin")))
                names, is_inside = (
                    renamed_since(self.below, pin),
                    pl.col("window").dt.epoch("us").is_between(start, end - 1),
                )
                channels = [name for name in then.settings.channels if names.get(name, name) in group["channel"]]
                for rows in aggregate(then, group["sid"].unique().to_list(), channels, range(start, end)):
                    yield with_names(rows, names).join(group, SERIES, "semi").filter(is_inside)


def _shared_periods(pieces: pl.DataFrame, edges: pl.Series, settings: DatasetSettings) -> pl.DataFrame:
    """The periods that several pieces cover between them, each with the latest `pin` among those."""
    follows = (pl.col("start") == pl.col("end").shift()).over(SERIES)
    joints = pieces.sort(*SERIES, "start").filter(follows)
    around = {"start": coverage.edge_before(edges, pl.col("start")), "end": coverage.edge_after(edges, pl.col("start"))}
    cut = joints.select(*SERIES, **around).filter(pl.col("start") < pl.col("end")).unique()
    cut = cut.filter(coverage.covered(cut, pl.col("start"), coverage.whole(coverage.merged(pieces), edges, settings)))
    met = coverage.shared(cut.with_columns(_start="start", _end="end"), pieces)
    return met.group_by(*SERIES, start="_start", end="_end").agg(pl.col("pin").max())


def _up_to(snapshot: Snapshot, pieces: pl.DataFrame, pin: int) -> Snapshot:
    """The pin's snapshot with the readings of the pieces up to it, and with what their aggregates read besides."""
    then, former = snapshot.as_of(pin), {new: old for old, new in renamed_since(snapshot, pin).items()}
    own = with_names(pieces.filter(pl.col("pin") <= pin), former).sort("pin")
    speeds = {name: channel.speed for name, channel in then.settings.channels.items() if channel.speed}
    read = pl.concat([with_names(own.filter(pl.col("channel").is_in(list(speeds))), speeds), own])
    beside = []
    for (each,), theirs in read.partition_by("pin", as_dict=True).items():
        around = approvals.margin(snapshot.as_of(each))
        wider = pl.col("start") + around.start * HOUR_US, pl.col("end") + (around.stop - 1) * HOUR_US
        beside.append(theirs.with_columns(*wider))
    return _Pieced(then, coverage.uppermost(pl.concat([*beside, read])))


def _as_described(snapshot: Snapshot, pieces: pl.DataFrame) -> DatasetSettings:
    """Today's settings, with the approved channels and the days of the latest pin, and the checks of all pins."""
    described, zone = dict[str, Channel](), snapshot.settings.day_timezone
    for pin, names in pieces.group_by("pin").agg(pl.col("channel").unique().sort()).sort("pin").iter_rows():
        then, today = snapshot.as_of(pin).settings, renamed_since(snapshot, pin)
        channels, zone = {today.get(name, name): each for name, each in then.channels.items()}, then.day_timezone
        for name in names:
            new, old = channels[name], described.get(name, channels[name])
            if old.unit != new.unit:
                raise UsageError(_apart(snapshot, f"`{name}`", old.unit, new.unit))
            described[name] = new.model_copy(update={"checks": old.checks | new.checks})
    update = {"channels": snapshot.settings.channels | described, "day_timezone": zone}
    return snapshot.settings.model_copy(update=update)


def _apart(snapshot: Snapshot, what: str, one: str | None, other: str | None) -> str:
    return (
        f"{snapshot.dataset_name}: some approvals have {what} in {one} and others in {other}, which one table can't "
        "hold. Ask for them apart, with --sid, --from and --to, or approve the outdated ones again."
    )


def _hull(hours: objects.Hours) -> range:
    return hours if isinstance(hours, range) else range(min(hours, default=0), max(hours, default=-1) + 1)
