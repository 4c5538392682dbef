"""What has not gone all the way through: held rows, quarantined files, unread columns, and work that waits."""

import json
from collections.abc import Iterator

import polars as pl

from ..ledger import Snapshot, marks
from ..model.commands import command
from ..model.ids import AMENDMENT, DELIVERY
from ..model.time import iso, time_of
from ..model.wording import counted, some
from ..query.catalog import TABLES
from ..query.masking import Mask
from ..tables import loans, staleness
from ..tables.deliveries import IS_TAKEN, TELLING
from ..tables.sources import sources_of
from ..tables.windows import HELD, with_rejections_now
from .finding import Finding, finding_id, only


def findings(snapshot: Snapshot, mask: Mask) -> Iterator[Finding]:
    yield from _pending(snapshot)
    yield from _quarantined(snapshot, mask)
    yield from _columns(snapshot)
    yield from _stale(snapshot)


def _pending(snapshot: Snapshot) -> Iterator[Finding]:
    name, pending = snapshot.dataset_name, HELD(snapshot).filter(status="pending")
    each = pending.group_by("delivery").agg(
        ids=AMENDMENT.column("amendment").sort(),
        n=pl.len(),
        rows=(pl.col("n_new") + pl.col("n_revised")).sum(),
        first=pl.col("hour").min(),
        why=pl.col("reason").max(),
        # Some wait for an approval, and the others only for a decision.
        is_mixed=pl.col("sids").is_not_null().any() & pl.col("reason").is_null().any(),
    )
    files = snapshot.table("deliveries", each["delivery"]).select("delivery", "path", "sids")
    accepted = HELD(snapshot).filter(status="accepted")["delivery"]
    for row in each.join(files, "delivery").sort("delivery").iter_rows(named=True):
        start, why = time_of(row["first"]), row["why"]
        text = (
            f"{row['path']} has {counted(row['rows'], 'row')} held for {counted(row['n'], 'window')} from "
            f"{iso(start)}: {why or 'they came past the lateness horizon'}."
        )
        delivery, sid = DELIVERY.spell(row["delivery"]), only(json.loads(row["sids"] or "[]"))
        ways = {"accept": not why or row["is_mixed"], "skip_approved": row["is_mixed"]}
        text += " That holds only for some of them; to accept the others:" * row["is_mixed"]
        remedy = command("decide", name, delivery=delivery, **ways, reject=not ways["accept"], signed=True)
        if not ways["accept"] and row["delivery"] in accepted:
            # Rejecting the delivery would take back what has been accepted of it.
            remedy = command("decide", name, *row["ids"], reject=True, signed=True)
        yield Finding("pending", text, remedy, True, finding_id("pending", row["delivery"]), sid, start=start)


def _quarantined(snapshot: Snapshot, mask: Mask) -> Iterator[Finding]:
    name, refused = snapshot.dataset_name, TELLING(snapshot).filter(status="quarantined")
    # Excluding a file from the sources deals with it too.
    wanted = [path for path in refused["path"] if sources_of(snapshot.settings, path) or "://" in path]
    refused = refused.filter(pl.col("path").is_in(wanted))
    if refused.is_empty():
        return
    # A logger goes on writing to a file that is in quarantine, and it is the same trouble until that is dealt with.
    last_taken = _last_taken(snapshot, refused)
    listed = refused.sort("delivery").select(DELIVERY.column("delivery"), "path", "error")
    rows = mask(listed, TABLES["deliveries"].roles).group_by("path", maintain_order=True)
    for path, deliveries, error in rows.agg("delivery_id", pl.col("error").last()).iter_rows():
        text, remedy = (
            f"In quarantine: {error} To give the file up:",
            command("retract", name, *deliveries, signed=True),
        )
        yield Finding("quarantined", text, remedy, True, finding_id("quarantined", path, last_taken.get(path)))


def _last_taken(snapshot: Snapshot, files: pl.DataFrame) -> dict[str, int]:
    """By path, the last delivery that was ever taken of these files."""
    found: dict[str, int] = {}
    for numbers in reversed(snapshot.spans("deliveries")):
        taken = snapshot.log("deliveries", numbers).filter(pl.col("status").is_in(["ingested", "retracted"]))
        taken = taken.join(files, ["path", "source"], "semi", nulls_equal=True)
        found = dict(taken.group_by("path").agg(pl.col("delivery").max()).iter_rows()) | found
        if found.keys() >= set(files["path"]):
            break
    return found


def _columns(snapshot: Snapshot) -> Iterator[Finding]:
    name = snapshot.dataset_name
    taken = TELLING(snapshot).filter(IS_TAKEN)
    latest = taken.unique("sids", keep="last", maintain_order=True)
    for (missing,), files in latest.filter(pl.col("missing") != "[]").group_by("missing", maintain_order=True):
        where = some(files["path"].to_list(), 2)
        text = (
            f"No column feeds {some(json.loads(missing))} in {where}. If it was renamed, add the new header to `from`."
        )
        yield Finding("columns", text, command("query", name, "deliveries"), id=finding_id("columns", missing))
    if unmapped := sorted({column for each in latest["unmapped"].unique() for column in json.loads(each)}):
        text = f"No channel reads {some(unmapped)}. A channel added later is filled from the kept bytes."
        yield Finding("columns", text, id=finding_id("columns", "unmapped", unmapped))
    taken = with_rejections_now(snapshot, taken)
    for count, noun, table in (
        ("n_rejected", "rejected line", "rejected"),
        ("n_unreadable", "unreadable cell", "unreadable"),
    ):
        if n := int(taken[count].sum()):
            text, first = f"{counted(n, noun)} kept as text.", taken.filter(pl.col(count) > 0)["delivery"][0]
            yield Finding(table, text, command("query", name, table), id=finding_id(table, first))


def _stale(snapshot: Snapshot) -> Iterator[Finding]:
    remedy = command("run", snapshot.dataset_name)
    if not snapshot.number:
        yield Finding("empty", "Nothing has been run yet.", remedy)
    if listing := snapshot.mark(marks.INGESTING):
        text = "An ingest is unfinished, and no window closes until it ends."
        yield Finding("ingesting", text, remedy, id=finding_id("ingesting", listing["listed_at"]))
    due = staleness.all_stale(loans.renewed(snapshot))
    if stale := {table: rows.height for table, rows in due.items() if rows.height}:
        text = f"Stale periods: {', '.join(f'{n:,} in {table}' for table, n in stale.items())}."
        yield Finding("stale", text, remedy, id=finding_id("stale", snapshot.mark(marks.settled([*stale][-1]))))
