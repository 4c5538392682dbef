"""What speaks against an approval: rows that wait, flags that nobody has reviewed, and the approver's own edits.

Each function takes the spans that are to be approved, which share one time.
"""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from ..ledger import Snapshot
from ..model.commands import command
from ..model.errors import SensorlakeError
from ..model.ids import AMENDMENT, CORRECTION, DELIVERY, VISIT
from ..model.time import EPOCH, TICK, iso, time_of
from ..model.wording import counted, some
from ..query import flagged as flags
from ..query.traces.signatures import entries_of, signers
from ..rules.coverage import HOURS, SERIES
from ..rules.states import differences, timeline
from ..tables.approvals import SIDS
from ..tables.devices import states_of
from ..tables.names import events_of, named_records, reviews_of

_LISTED = 10


def pending(snapshot: Snapshot, series: pl.DataFrame) -> pl.DataFrame:
    """The pending amendments of those windows that may have rows of these devices, each with its file's `path`."""
    return _amendments(snapshot, _with_inputs(snapshot, series)).filter(status="pending").sort("hour", "amendment")


def flagged(snapshot: Snapshot, series: pl.DataFrame) -> pl.DataFrame:
    """The stretches, of these channels and their inputs, that no review covers within the range."""
    (start, end), channels = _range(series), _with_inputs(snapshot, series)
    hours = _hours(series)
    pieces = (
        flags.pieces(snapshot).join(channels, SERIES, "semi").filter(pl.col("hour").is_between(hours.start, hours[-1]))
    )
    pieces = pieces.filter(snapshot.settings.position("last") >= series["start"][0]) if pieces.height else pieces
    found = flags.stretches(snapshot, pieces).drop_nulls("open_from")
    return found.filter(pl.col("open_from") < end + TICK * (snapshot.settings.stamp == "end"), pl.col("end") > start)


def listed(snapshot: Snapshot, amendments: pl.DataFrame, stretches: pl.DataFrame) -> Iterator[str]:
    name = snapshot.dataset_name
    if amendments.height:
        yield f"{counted(amendments.height, 'pending amendment')}, for `sensorlake decide {name}`:"
    for row in amendments.head(_LISTED).iter_rows(named=True):
        rows = f"{row['n_new']:,} new and {row['n_revised']:,} revised from {row['path']}"
        yield f"  {AMENDMENT.spell(row['amendment'])} to {iso(time_of(row['hour']))}: {rows}"
    if amendments.height > _LISTED:
        yield f"  ... and more: {command('query', name, 'amendments')}"
    if stretches.height:
        n = counted(stretches.height, "open flagged stretch", "open flagged stretches")
        yield f"{n}, for `sensorlake review {name}`:"
    for row in stretches.head(_LISTED).iter_rows(named=True):
        what = f"{counted(row['n'], 'reading')} flagged by {row['checks']}"
        yield f"  {row['channel']} of {row['sid']}, {iso(row['start'])} to {iso(row['end'])}: {what}"
    if stretches.height > _LISTED:
        yield f"  ... and more: {command('query', name, 'flagged')}"


def require_independence(snapshot: Snapshot, lead: str, who: str, series: pl.DataFrame) -> None:
    if snapshot.settings.independent_approval and (edits := [*_edits(snapshot, who.strip().lower(), series)]):
        raise SensorlakeError(
            f"{lead}: {who} has edited that range: {some(list(dict.fromkeys(edits)))}. The settings ask for "
            "`independent_approval`, so somebody else has to approve it."
        )


def _edits(snapshot: Snapshot, who: str, series: pl.DataFrame) -> Iterator[str]:
    """In words, what a person did to these series or their inputs in the range."""

    def is_theirs(column: str = "by") -> pl.Expr:
        return pl.col(column).str.strip_chars().str.to_lowercase().eq_missing(who)

    (start, end), series = _range(series), _with_inputs(snapshot, series)
    reviews = reviews_of(snapshot).filter(is_theirs(), pl.col("start") < end, pl.col("end") > start)
    reviews = reviews.join(series.select("sid", own="channel"), "sid").filter(
        pl.col("channel").eq(pl.col("own")).fill_null(True)
    )
    yield from (f"a review of {sid} from {iso(time)}" for sid, time in reviews["sid", "start"].rows())

    others = timeline(events_of(snapshot).filter(~is_theirs()))
    for sid, since, until in differences(others, states_of(snapshot), lambda state: (state.state_id, state.status)):
        if sid in series["sid"] and since < end and until > start:
            yield f"the state of {sid} from {iso(since)}"

    has_signed = is_theirs() | is_theirs("voided_by")
    corrections = named_records(snapshot, "corrections").filter(
        has_signed, pl.col("start") < end, pl.col("end") > start
    )
    yield from (
        f"correction {CORRECTION.spell(number)}" for number in corrections.join(series, SERIES, "semi")["correction"]
    )
    # A visit shapes the time back to the one before it, and on to the next.
    visits = named_records(snapshot, "visits").join(series, SERIES, "semi").sort("at")
    standing = pl.when(pl.col("voided_ts").is_null()).then("at")
    before, after = standing.shift().forward_fill().over(SERIES), standing.shift(-1).backward_fill().over(SERIES)
    visits = visits.filter(has_signed, (before < end).fill_null(True), (after > start).fill_null(True))
    yield from (f"visit {VISIT.spell(number)}" for number in visits["visit"])

    decided = _amendments(snapshot, series).filter(is_theirs("decided_by"))["amendment"]
    yield from (f"the decision on {AMENDMENT.spell(number)}" for number in decided)
    hours = _hours(series)
    mended = snapshot.log("deliveries").filter(is_theirs())["delivery"]
    # A delivery that was read again may have left the range.
    ever = snapshot.log("deliveries", mended).filter(pl.col("hour") < hours.stop, pl.col("hour_end") > hours.start)
    for number in ever.filter(_has_any(series))["delivery"]:
        yield f"retracting or rereading {DELIVERY.spell(number)}"

    for name in series["channel"].unique().sort():
        for each in entries_of(snapshot.settings.channels[name]):
            first, last, sids = (getattr(each, key, None) for key in ("start", "end", "sid"))
            # A prorated shift begins to tell before its time.
            is_near = ((first or start) < end or getattr(each, "prorate", False)) and (last or end) > start
            is_own = not sids or series["sid"].is_in(sids).any()
            if is_near and is_own and who in {person.strip().lower() for person in signers(snapshot, name, each)}:
                yield f"the settings of `{name}`"


def _with_inputs(snapshot: Snapshot, series: pl.DataFrame) -> pl.DataFrame:
    """What a computed channel inherits is reviewed, and corrected, at its source."""
    pairs = [(name, source) for name, channel in snapshot.settings.channels.items() for source in channel.own_inputs]
    ties, found = pl.DataFrame(pairs, {"channel": pl.String, "source": pl.String}, orient="row"), [series]
    while (more := found[-1].join(ties, "channel").with_columns(channel="source").drop("source")).height:
        found.append(more)
    return pl.concat(found).unique()


def _amendments(snapshot: Snapshot, series: pl.DataFrame) -> pl.DataFrame:
    rows = snapshot.table("amendments", _hours(series))
    files = snapshot.table("deliveries", rows["delivery"].unique()).select("delivery", "path", brought="sids")
    return rows.join(files, "delivery").with_columns(sids=pl.coalesce("sids", "brought")).filter(_has_any(series))


def _has_any(series: pl.DataFrame) -> pl.Expr:
    sids = series["sid"].unique().to_list()
    return pl.col("sids").str.json_decode(SIDS).list.eval(pl.element().is_in(sids)).list.any()


def _range(series: pl.DataFrame) -> tuple[datetime, datetime]:
    return EPOCH + series["start"][0] * TICK, EPOCH + series["end"][0] * TICK


def _hours(series: pl.DataFrame) -> range:
    return range(*series.select(**HOURS).row(0))
