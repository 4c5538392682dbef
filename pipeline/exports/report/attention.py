"""What needs a person, and what is worth knowing: the findings of `status`, and those that take a look at the data."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from ...ledger import Snapshot
from ...model.flags import Flag
from ...model.time import HOUR, iso
from ...model.wording import counted, some
from ...monitoring.finding import SIGNED, Finding
from ..charts.events import ENDED
from ..verdicts import verdict_columns

_LISTED, _LEAST_HOURS = 4, 3


@dataclass(frozen=True)
class Item:
    """A finding, with the device and channel whose series shows it."""

    finding: Finding
    sid: str | None = None
    channel: str | None = None


def flagged_hours(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """The hours in which checks flagged most of a device's values of a channel, and nobody has reviewed them."""
    found = []
    for name in snapshot.settings.channels:
        checks = verdict_columns(snapshot.settings, name)
        review, summary = pl.col(checks.pop("review")), pl.col(f"{name}_qc")
        is_flagged = summary.is_between(Flag.SUSPECT.value, Flag.FAIL.value) & (review == Flag.NOT_EVALUATED.value)
        raised = [pl.when(pl.col(column) == summary).then(pl.lit(check)) for check, column in checks.items()]
        mine = rows.filter(summary != Flag.MISSING.value).with_columns(hour=snapshot.settings.hour())
        sizes = mine.group_by("sid", "hour").len()
        flagged = mine.filter(is_flagged).with_columns(check=pl.coalesce(*raised, pl.lit(None, pl.String)))
        hours = flagged.group_by("sid", "hour").agg(
            n=pl.len(),
            flag=summary.max(),
            check=pl.col("check").mode().sort().first(),
            first=pl.col("ts").min(),
            last=pl.col("ts").max(),
        )
        hours = hours.join(sizes, ["sid", "hour"]).filter(2 * pl.col("n") >= pl.col("len"))
        found.append(hours.with_columns(channel=pl.lit(name)))
    return pl.concat(found)


def lasting_flags(snapshot: Snapshot, hours: pl.DataFrame) -> Iterator[Item]:
    """A finding for each device and channel that was flagged for hours on end, the longest first."""
    cadence, name = snapshot.settings.cadence, snapshot.dataset_name
    is_apart = pl.col("hour").diff().over("sid", "channel") > max(1, -(-cadence // HOUR))
    hours = hours.sort("sid", "channel", "hour").with_columns(spell=is_apart.fill_null(True).cum_sum())
    spells = hours.group_by("sid", "channel", "spell").agg(
        pl.col("first").min(), pl.col("last", "flag").max(), pl.col("check").mode().sort().first(), n_hours=pl.len()
    )
    spells = spells.filter(pl.col("n_hours") >= _LEAST_HOURS).sort(
        -pl.col("flag"), -pl.col("n_hours").cast(pl.Int64), "spell"
    )
    worst = spells.group_by("sid", "channel", maintain_order=True).agg(pl.all().first(), n_spells=pl.len())
    for flag, word in ((Flag.FAIL, "failed"), (Flag.SUSPECT, "was suspect by")):
        rows = worst.filter(pl.col("flag") == flag.value)
        for row in rows.head(_LISTED).iter_rows(named=True):
            sid, channel, start, end = row["sid"], row["channel"], row["first"], row["last"] + cadence
            is_stuck = flag == Flag.FAIL and row["check"] == "flat_line"
            text = f"{sid}: {channel} {'was stuck and ' * is_stuck}{word} {row['check']} for {_span(start, end)}"
            text += f", and in {counted(row['n_spells'] - 1, 'other spell')}." if row["n_spells"] > 1 else "."
            command = f"sensorlake review {name} {shlex.quote(sid)} {channel} --from {iso(start)} --to {iso(end)}"
            kind = "stuck" if is_stuck else "failing" if flag == Flag.FAIL else "suspect"
            yield Item(Finding(kind, text, f"{command} --reject {SIGNED}", flag == Flag.FAIL), sid, channel)
        if rest := rows["sid"][_LISTED:].unique(maintain_order=True).to_list():
            text = f"More readings {word.removesuffix(' by').replace('was', 'were')} for hours on end at {some(rest)}."
            kind = "failing" if flag == Flag.FAIL else "suspect"
            channel = rows["channel"][_LISTED]
            command = f"sensorlake plot {name} {shlex.quote(rest[0])} {channel}"
            yield Item(Finding(kind, text, command, flag == Flag.FAIL), rest[0], channel)


def past_events(snapshot: Snapshot, events: pl.DataFrame) -> Iterator[Item]:
    """The longest outages that are over, and the longest backlogs. Devices that share one are named together."""
    name, label = snapshot.dataset_name, pl.col("label")
    kinds = (
        ("outage", (pl.col("kind") == "gap") & (label == ENDED), "sent nothing for", "gaps"),
        (
            "backlog",
            (pl.col("kind") == "amended") & label.str.contains("backlog"),
            "delivered a backlog of",
            "amendments",
        ),
    )
    for kind, is_one, verb, table in kinds:
        spans = events.filter(is_one).group_by("start", "end").agg(pl.col("sid").sort())
        spans = spans.sort(pl.col("end") - pl.col("start"), "start", descending=True)
        for start, end, sids in spans.head(2).iter_rows():
            command = f"sensorlake query {name} {table} --from {iso(start)} --to {iso(end)}"
            yield Item(Finding(kind, f"{some(sids, 3)} {verb} {_span(start, end)}.", command), sids[0])


def spelled(duration: timedelta) -> str:
    """To the hour."""
    days, hours = divmod(round(duration / HOUR), 24)
    return " ".join([f"{days:,} d"] * bool(days) + [f"{hours} h"] * bool(hours or not days))


def _span(start: datetime, end: datetime) -> str:
    return f"{spelled(end - start)}, from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"
