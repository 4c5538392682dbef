"""What keeps a dataset from publishing. The ledger alone can't tell, so these look at the inbox and the settings."""

from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from ..ingest.listing import Inventory, listing
from ..ledger import Snapshot, marks
from ..ledger.dataset import Dataset
from ..ledger.notes import Note, notes
from ..model.commands import command
from ..model.errors import SensorlakeError
from ..model.time import iso
from ..query.masking import Mask
from ..records.settings import refusals
from ..tables.clock import ahead_by
from .finding import Finding, finding_id


def findings(dataset: Dataset, mask: Mask, inventory: Inventory | None = None) -> Iterator[Finding]:
    """An id holds for one episode, so that a word on the last one hides no later one."""
    name, head = dataset.name, dataset.head()
    yield from (_failure(name, note, mask) for note in notes(dataset) if note.has_failed)
    try:
        problems = refusals(head, dataset.resolve(dataset.settings))
        unlisted = (inventory or listing(dataset.inbox, dataset.settings)).unlisted
    except SensorlakeError as error:
        problems, unlisted = [str(error)], {}
    for problem in problems:
        episode = head.settings_record.get("commit")
        yield Finding("settings", f"No run can start: {problem}", None, True, finding_id("settings", problem, episode))
    for folder, cause in unlisted.items():
        episode = head.log("marks").filter(name=marks.UNLISTED.name, value=marks.UNLISTED.spell(False)).height
        text = f"{cause} Until then, no window closes after the newest reading."
        yield Finding("source", text, None, True, finding_id("source", folder, episode))


def _failure(name: str, note: Note, mask: Mask) -> Finding:
    why = note.error or "It was killed, perhaps for want of memory."
    why = "Its cause is masked, as it may quote personal data." if mask.hides_quotes and not note.is_damage else why
    text = f"The last {note.step}, begun {iso(datetime.fromtimestamp(int(note.began), UTC))}, failed. {why}"
    remedy = _repair(name) if note.is_damage else command("run", name)
    return Finding("failed", text, remedy, True, finding_id("failed", note.step, note.first_began))


def damaged(name: str, error: SensorlakeError) -> Finding:
    return Finding("damaged", str(error), _repair(name), True, finding_id("damaged", str(error)))


def of_clock(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    name = snapshot.dataset_name
    if snapshot.mark(marks.LEAP) or snapshot.mark(marks.UNFOLDED):
        yield Finding("damaged", "A repair was cut short.", _repair(name), True)
    if ahead_by(snapshot, now):
        text = (
            f"The ledger is ahead of the clock: commit {snapshot.number} is of {iso(snapshot.ts)}, and it is "
            f"{iso(now)}. If this machine's clock is wrong, set it. If the clock was wrong then, undo what that did:"
        )
        yield Finding("clock", text, _repair(name), True, finding_id("clock", snapshot.ts.date()))


def of_losses(snapshot: Snapshot) -> Iterator[Finding]:
    """No alarm: the person who signed the repair has been told."""
    if lost := snapshot.table("repairs").filter(pl.col("n_lost") > 0)["text"].to_list():
        text = f"Lost for good: {lost[-1]}" + (f", and {len(lost) - 1:,} more." if len(lost) > 1 else ".")
        remedy = command("query", snapshot.dataset_name, "repairs")
        yield Finding("lost", text, remedy, id=finding_id("lost", len(lost)))


def _repair(name: str) -> str:
    return command("repair", name, signed=True)
