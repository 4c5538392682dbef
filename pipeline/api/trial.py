"""Taking files in a process of its own, and forgetting the result: if one of them kills it, the run lives on."""

import pickle
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ..ingest.deliveries import Intake
from ..ingest.listing import Listed
from ..ledger import Change
from ..model.errors import SensorlakeError

_SECONDS, _SECONDS_PER_MB = 120, 5


def survives(home: Path, dataset: str, now: datetime, budget: int, files: list[Listed]) -> bool:
    """Whether the files can be taken within twice the memory budget, and in a time that suits their size."""
    import psutil

    deadline = time.monotonic() + _SECONDS + _SECONDS_PER_MB * min(sum(f.entry.size for f in files), budget) / 1e6
    quiet = subprocess.DEVNULL
    with psutil.Popen([sys.executable, "-m", __name__], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as child:
        with suppress(BrokenPipeError, psutil.NoSuchProcess):
            child.stdin.write(pickle.dumps((home, dataset, now, files)))
            child.stdin.close()
            while child.poll() is None:
                if time.monotonic() > deadline or child.memory_info().rss > 2 * budget:
                    child.kill()
                time.sleep(0.02)
        return bool(child.wait() == 0)


def _take(home: Path, name: str, now: datetime, files: list[Listed]) -> None:
    from .project import Project

    project = Project(home, lambda: now, None, None)
    with project.rehearsal(project.dataset(name)) as dataset:
        snapshot = dataset.head()
        Intake(dataset, snapshot, Change("ingest", now, snapshot.ts), None).take(files, {}, now)


if __name__ == "__main__":
    # An error that we raise ourselves is not a file's doing, and the run will tell of it.
    with suppress(SensorlakeError):
        _take(*pickle.load(sys.stdin.buffer))
