"""What keeps a dataset from publishing. The ledger alone can't tell, so these look at the inbox and the settings."""

from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from ..ingest.listing import listing
from ..ledger import Snapshot, marks
from ..ledger.dataset import Dataset
from ..ledger.notes import RUN, notes
from ..model.errors import SensorlakeError
from ..model.time import iso
from ..query.masking import Mask
from ..records.settings import refusals
from ..tables.clock import ahead_by
from .finding import SIGNED, Finding, finding_id


def findings(dataset: Dataset, mask: Mask) -> Iterator[Finding]:
    name, head = dataset.name, dataset.head()
    for note in notes(dataset):
        if note.has_failed:
            began, step = iso(datetime.fromtimestamp(int(note.began), UTC)), "run" if note.step == RUN else note.step
            why = note.error or "It was killed, perhaps for want of memory."
            why = "Its cause is masked, as it may quote personal data." if mask and not note.is_damage else why
            command = f"sensorlake repair {name} {SIGNED}" if note.is_damage else f"sensorlake run {name}"
            yield Finding(
                "failed",
                f"The last {step}, begun {began}, failed. {why}",
                command,
                True,
                finding_id("failed", step, note.error),
            )
    try:
        problems = refusals(head, dataset.resolve(dataset.settings))
        unlisted = listing(dataset.inbox, dataset.settings).unlisted
    except SensorlakeError as error:
        problems, unlisted = [str(error)], {}
    for problem in problems:
        yield Finding("settings", f"No run can start: {problem}", None, True, finding_id("settings", problem))
    for folder, cause in unlisted.items():
        text = f"{cause} Until then, no window closes after the newest reading."
        yield Finding("source", text, None, True, finding_id("source", folder))


def damaged(name: str, error: SensorlakeError) -> Finding:
    return Finding("damaged", str(error), f"sensorlake repair {name} {SIGNED}", True, finding_id("damaged", str(error)))


def of_clock(snapshot: Snapshot, now: datetime) -> Iterator[Finding]:
    name = snapshot.dataset_name
    if snapshot.mark(marks.LEAP) or snapshot.mark(marks.UNFOLDED):
        yield Finding("damaged", "A repair was cut short.", f"sensorlake repair {name} {SIGNED}", True)
    if ahead_by(snapshot, now):
        text = (
            f"The ledger is ahead of the clock: commit {snapshot.number} is of {iso(snapshot.ts)}, and it is "
            f"{iso(now)}. If this machine's clock is wrong, set it. If the clock was wrong then, undo what that did:"
        )
        yield Finding(
            "clock", text, f"sensorlake repair {name} {SIGNED}", True, finding_id("clock", snapshot.ts.date())
        )


def of_losses(snapshot: Snapshot) -> Iterator[Finding]:
    """No alarm: the person who signed the repair has been told."""
    if lost := snapshot.table("repairs").filter(pl.col("n_lost") > 0)["text"].to_list():
        text = f"Lost for good: {lost[-1]}" + (f", and {len(lost) - 1:,} more." if len(lost) > 1 else ".")
        yield Finding(
            "lost", text, f"sensorlake query {snapshot.dataset_name} repairs", id=finding_id("lost", len(lost))
        )
