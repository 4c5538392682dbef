"""The form in which a table is handed over: with a column per device, or in local time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from ..ledger import Snapshot
from ..model.errors import UsageError, nearest
from ..model.flags import Flag, channel_of
from ..model.time import HOUR, local_midnight, zone_in
from ..rules.fold import stacked
from ..settings.dataset import RESERVED
from ..tables.catalog import DERIVED
from ..tables.optional.filled import filled_channels
from .catalog import batches, query
from .scope import Scope
from .stretches import joined, spooled, stretches

_READINGS = ("raw", "refined")


@dataclass(frozen=True)
class Form:
    """`wide` names the statistic that fills the cells."""

    wide: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.timezone:
            _zone_name(self.timezone)

    def time(self, given: str | date | None, *, by_day: bool) -> str | date | None:
        """A time in the question. Without a zone it is local too, but a date that is asked `by_day` names that day."""
        if not self.timezone or not given or (by_day and local_midnight(given, "UTC")):
            return given
        try:
            time = given if isinstance(given, datetime) else datetime.fromisoformat(str(given).strip())
            return time.replace(tzinfo=time.tzinfo or zone_in(self.timezone, "--timezone")).astimezone(UTC)
        except (ValueError, OverflowError):
            return given

    def __call__(self, rows: pl.DataFrame, snapshot: Snapshot, table: str, scope: Scope) -> pl.DataFrame:
        """Rows that have the columns of this table, in this form."""
        if self.wide:
            rows = _wide(rows, snapshot, table, scope, self.wide)
        if not self.timezone:
            return rows
        return rows.with_columns(pl.selectors.datetime().dt.convert_time_zone(_zone_name(self.timezone)))

    def batches(self, snapshot: Snapshot, table: str, scope: Scope, max_rows: int) -> Iterator[pl.DataFrame]:
        """The table in this form, in at least one batch, each made of about so many stored rows."""
        if self.wide and len(parts := stretches(snapshot, table, scope, max_rows)) > 1:
            return self.spread(snapshot, table, scope, (query(snapshot, table, part) for part in parts))
        return (self(rows, snapshot, table, scope) for rows in batches(snapshot, table, scope, max_rows))

    def spread(
        self, snapshot: Snapshot, table: str, scope: Scope, parts: Iterable[pl.DataFrame]
    ) -> Iterator[pl.DataFrame]:
        """The stretches made wide. Each has the columns of the whole, which one row of each series can tell."""
        samples, series = [], pl.selectors.by_name("sid", "channel", require_all=False)

        def read(rows: pl.DataFrame) -> pl.DataFrame:
            samples.append(rows.unique(series))
            # A table that doesn't lead with `sid` is given back by time.
            return rows.select(~series, series)

        none = None
        for rows in spooled(table, map(read, parts)):
            none = self(stacked(*samples), snapshot, table, scope).clear() if none is None else none
            yield stacked(none, self(rows, snapshot, table, scope))

    def gathered(
        self, snapshot: Snapshot, table: str, scope: Scope, parts: Iterable[pl.DataFrame], max_rows: int
    ) -> Iterator[pl.DataFrame]:
        """As `batches`, for the stretches of a computed result that has the columns of this table."""
        parts, is_one = joined(parts, max_rows)
        if self.wide and not is_one:
            return self.spread(snapshot, table, scope, parts)
        return (self(rows, snapshot, table, scope) for rows in (parts if is_one else spooled(table, parts)))


AS_STORED = Form()


def _zone_name(given: str) -> str:
    """A column can only have a zone of the IANA's, among which are the whole hours."""
    zone = zone_in(given, "--timezone")
    if isinstance(zone, ZoneInfo):
        return zone.key
    hours, rest = divmod(zone.utcoffset(None) or timedelta(0), HOUR)
    if rest or not -12 <= hours <= 14:
        raise UsageError(f"--timezone: name the zone that has the offset {given}, such as Asia/Kolkata.")
    return f"Etc/GMT{-hours:+d}" if hours else "UTC"


def _wide(rows: pl.DataFrame, snapshot: Snapshot, table: str, scope: Scope, statistic: str) -> pl.DataFrame:
    """A column per device and channel: `sid` if one channel is asked for, else `sid:channel`."""
    channels = scope.channels_of(snapshot)
    if table in _READINGS:
        channels = [name for name in channels if name in rows.columns]
        index, cells = ["ts"], _of_readings(rows, snapshot, table, channels, statistic)
    elif table in DERIVED and "channel" in DERIVED[table].key:
        channels = [name for name in channels if table != "filled" or name in filled_channels(snapshot.settings)]
        index = [name for name in DERIVED[table].key if name not in ("sid", "channel")]
        _require(statistic, [name for name in rows.columns if name not in (*DERIVED[table].key, "date", "unit")])
        cells = {name: rows.filter(channel=name).with_columns(_cell=statistic) for name in channels}
    else:
        raise UsageError(f"`{table}` has no series by channel, so it has no wide form. Drop --wide.")
    columns = []
    for channel, part in cells.items():
        if "sid" not in part.columns:
            columns.append(("", channel, part))
            continue
        for (sid,), own in part.partition_by("sid", as_dict=True).items():
            columns.append((sid, sid if len(channels) == 1 and sid not in RESERVED else f"{sid}:{channel}", own))
    # A clock that was set back gives a device two readings of one time, and so the table two rows.
    key, nth = [*index, "_nth"], pl.int_range(pl.len()).over(index)
    each = [(name, own.select(*index, "_cell", _nth=nth)) for _, name, own in sorted(columns, key=lambda c: c[0])]
    keys = pl.concat([rows.clear().select(*index, _nth=nth), *(own.select(key) for _, own in each)]).unique().sort(key)
    spread = (keys.join(own, key, "left", maintain_order="left")["_cell"].alias(name) for name, own in each)
    return keys.drop("_nth").hstack(list(spread))


def _of_readings(
    rows: pl.DataFrame, snapshot: Snapshot, table: str, channels: list[str], statistic: str
) -> dict[str, pl.DataFrame]:
    """A refined value stands there without its flags, so one that aggregates leave out is empty."""
    verdicts = (channel_of(column)[1] for column in rows.columns)
    _require(statistic, ["value", *dict.fromkeys(filter(None, verdicts))])
    left_out = [*snapshot.settings.exclude_flags, Flag.MISSING.value]

    def cell(name: str) -> pl.Expr:
        if statistic != "value":
            return pl.col(column) if (column := f"{name}_{statistic}") in rows.columns else pl.lit(None, pl.Int8)
        return pl.when(~pl.col(f"{name}_qc").is_in(left_out)).then(name) if table == "refined" else pl.col(name)

    return {name: rows.select("sid", "ts", _cell=cell(name)) for name in channels}


def _require(statistic: str, known: list[str]) -> None:
    if statistic not in known:
        raise UsageError(f"--wide: this table has no statistic `{statistic}`. {nearest(statistic, known)}")
