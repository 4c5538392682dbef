"""Notes on work that has begun and has not ended well. They lie beside the ledger, which may be what is broken.

A note is written before the work and deleted after it, so that even a process that is killed leaves one behind.
"""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from ..model.errors import DamagedError, SensorlakeError, SettingsError, StoreError
from .dataset import Dataset

# A whole run, which does the work of every other step.
RUN = "run"
# One death may be a power cut.
_DEATHS_UNTIL_WARY = 2
# Whether a process on another machine is alive can't be seen from here.
_LONGEST_STEP_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Note:
    """`began` is by the real clock. `n_deaths` counts the tries in a row that no error of ours ended, this one too."""

    step: str
    began: float = 0
    host: str = ""
    pid: int = 0
    n_deaths: int = 0
    error: str | None = None
    is_damage: bool = False
    # When the first of the tries in a row began.
    first_began: float = 0

    @property
    def has_failed(self) -> bool:
        """False while the work may still be going on."""
        if self.error:
            return True
        if self.host != socket.gethostname():
            return time.time() - self.began > _LONGEST_STEP_SECONDS
        import psutil

        try:
            process = psutil.Process(self.pid)
            return process.status() == psutil.STATUS_ZOMBIE or process.create_time() > self.began + 60
        except psutil.NoSuchProcess:
            return True


def notes(dataset: Dataset) -> list[Note]:
    found = []
    for entry in dataset.store.entries(_key(dataset)):
        if (
            not (step := entry.key.rsplit("/", 1)[1]).startswith(".")
            and (data := dataset.store.find(entry.key)) is not None
        ):
            try:
                found.append(Note(**json.loads(data)))
            except (ValueError, TypeError):
                found.append(
                    Note(
                        step,
                        entry.mtime_ns / 1e9,
                        error="The disk is too full to say why; `sensorlake expire` can make room.",
                    )
                )
    return found


@contextmanager
def attended(dataset: Dataset, step: str) -> Iterator[None]:
    """Does the work of the block under a note. If the step keeps dying, the dataset becomes wary of its files."""
    # A lake of a newer format is not ours to write to, and `status` sees for itself if it can't be opened.
    dataset.head()
    earlier = notes(dataset)
    before = next((each for each in earlier if each.step == step), Note(step))
    dataset.is_wary = before.n_deaths >= _DEATHS_UNTIL_WARY
    # A failure stays in sight while the next try is under way.
    error = before.error or ("It was killed." if before.pid and before.has_failed else None)
    now, first = time.time(), before.first_began or time.time()
    note = Note(step, now, socket.gethostname(), os.getpid(), before.n_deaths + 1, error, before.is_damage, first)
    _write(dataset, note)
    try:
        yield
    except (SettingsError, KeyboardInterrupt):
        # `status` sees refused settings for itself, and whoever interrupts a run knows of it.
        _write(dataset, before) if before.began else forget(dataset, [note])
        raise
    except SensorlakeError as failure:
        _write(dataset, replace(note, n_deaths=0, error=str(failure), is_damage=isinstance(failure, DamagedError)))
        raise
    except Exception as failure:
        _write(dataset, replace(note, error=f"{type(failure).__name__}: {failure}"[:500], is_damage=False))
        raise
    forget(dataset, [note, *(each for each in earlier if step == RUN and each.step != RUN and each.has_failed)])


def forget(dataset: Dataset, which: list[Note]) -> None:
    with suppress(StoreError):
        for note in which:
            dataset.store.delete(_key(dataset, note.step))


def _write(dataset: Dataset, note: Note) -> None:
    # A disk that is full still takes an empty file.
    for data in (json.dumps(vars(note)).encode(), b""):
        with suppress(StoreError):
            dataset.store.replace(_key(dataset, note.step), data)
            return


def _key(dataset: Dataset, *step: str) -> str:
    return "/".join([dataset.ledger.prefix, "notes", *step])
