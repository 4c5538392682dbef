"""Devices that are not heard from: one lags while its windows are open, and has a gap once they have closed."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from ..ledger import Snapshot
from ..model.commands import command
from ..model.time import TIME, iso, time_of
from ..model.wording import some
from ..query.lag import lag
from ..query.masking import NO_MASK
from ..query.scope import Scope
from ..tables.windows import absences
from .finding import Finding, finding_id, only
from .objectives import span_of


def findings(snapshot: Snapshot, now: datetime, gaps: pl.DataFrame) -> Iterator[Finding]:
    """`gaps` has those that are ongoing or awaited."""
    name = snapshot.dataset_name
    for sid, start in gaps.filter(status="ongoing").sort("start", "sid")["sid", "start"].iter_rows():
        text = f"{sid} has been silent since {iso(start)}. Fetch its data, or if it is gone:"
        remedy = command("device retire", name, sid, at=start, signed=True)
        yield Finding("gap", text, remedy, True, finding_id("gap", sid, start), sid, start=start)
    if (awaited := gaps.filter(status="awaiting")).height:
        sids, subject = awaited["sid"].to_list(), finding_id("awaiting", awaited["start"].min())
        yield Finding("awaiting", f"Awaiting a delivery from {some(sids)}.", id=subject, sid=only(sids))
    behind = _behind(snapshot, now).join(absences(snapshot, snapshot.closed[-1:]), "sid", "anti")
    behind = _with_episodes(snapshot, behind).sort("lag_seconds", "sid", descending=[True, False])
    for row in behind.iter_rows(named=True):
        text = (
            f"The newest reading of {row['sid']} is up to {span_of(row['lag_seconds'])} old, "
            f"and `slo.lag` allows {span_of(row['allowed_seconds'])}. See that files arrive, and that runs do:"
        )
        subject = finding_id("lag", row["sid"], row["timely"])
        yield Finding("lag", text, command("run", name), True, subject, row["sid"], start=row["newest"])


def foretold(snapshot: Snapshot, now: datetime, found: list[Finding], given: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """The id of each gap whose silence was acknowledged while it was only a lag, and the id of that lag."""
    gaps = {each.sid: each.id for each in found if each.kind == "gap"}
    times = dict(given.filter(pl.col("finding").str.starts_with("lag-"))["finding", "recorded_ts"].iter_rows())
    if gaps and times:
        silent = _with_episodes(snapshot, _behind(snapshot, now).filter(pl.col("sid").is_in(list(gaps))))
        for sid, timely, newest in silent.select("sid", "timely", "newest").iter_rows():
            if times.get(name := finding_id("lag", sid, timely), newest) > newest:
                yield gaps[sid], name


def _behind(snapshot: Snapshot, now: datetime) -> pl.DataFrame:
    return lag(snapshot, Scope(now, NO_MASK)).filter("behind")


def _with_episodes(snapshot: Snapshot, behind: pl.DataFrame) -> pl.DataFrame:
    """With `timely`, each device's newest reading that came in time. A device that is always late stays in one lag."""
    found = [pl.DataFrame(schema={"sid": pl.String(), "timely": TIME})]
    sought = behind.with_columns(offset=pl.lit(None, pl.Duration("us")))
    allowed = pl.duration(microseconds=1e6 * pl.col("allowed_seconds"))
    # From the last week back, and for no device beyond what was old already when the lake began.
    for hours in reversed(snapshot.spans("readings")):
        if sought.is_empty():
            break
        stored = snapshot.log("readings", hours, sids=set(sought["sid"])).select("sid", "commit", stored="newest")
        sought = sought.join(stored.group_by("sid").agg(pl.max("stored")), "sid", "left")
        sought = sought.with_columns(pl.col("offset").fill_null(pl.col("newest") - pl.col("stored"))).drop("stored")
        commits = snapshot.log("commits", stored["commit"].unique()).select("commit", "ts")
        timely = stored.join(sought, "sid").join(commits, "commit")
        timely = timely.filter(pl.col("ts") - pl.col("stored") - pl.col("offset") <= allowed)
        found.append(timely.group_by("sid").agg(timely=pl.max("stored")))
        is_too_old = pl.col("offset") + allowed + time_of(hours.start + 1) < snapshot.commit(1).ts
        sought = sought.join(found[-1], "sid", "anti").filter(~is_too_old.fill_null(False))
    return behind.join(pl.concat(found), "sid", "left")
