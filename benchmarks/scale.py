"""What each step of a sharded run costs in CPU seconds, and how much of that only one process can do."""

import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from . import workload


def main() -> None:
    # More devices for the live hours may be given: python -m benchmarks.scale 100000
    n_live = int(sys.argv[1]) if __name__ == "__main__" and sys.argv[1:] else 10_000
    _measure("A backfill: 1,000 devices, a file for each of two days", 1000, 1440)
    _measure(f"Live: {n_live:,} devices, a file each, the second hour", n_live, 60)


def _measure(title: str, n_devices: int, minutes: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = workload.project(Path(scratch))
        workload.deliver(folder, n_devices, 0, minutes)
        if minutes == 60:
            _run(folder, minutes)
        before = _sizes(folder)
        workload.deliver(folder, n_devices, minutes, minutes)
        seconds, grown = _run(folder, 2 * minutes), _sizes(folder) - before
    idle = seconds.pop("nothing to do")
    shared = sum(cost for step, cost in seconds.items() if step.startswith("shards"))
    print(title)
    for step, cost in seconds.items():
        print(f"  {step}: {cost:.2f} s")
    print(f"  in shards: {shared / seconds.total():.0%} of {seconds.total():.1f} s")
    print(f"  then, with nothing to do over {2 * n_devices:,} files: {idle:.2f} s")
    print(f"  stored: {', '.join(f'{zone} {size / 1e6:.1f} MB' for zone, size in sorted(grown.items()))}")
    print(f"  peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:,.0f} MiB")


def _run(folder: Path, minute: int) -> Counter[str]:
    """Each step opens the lake afresh, as it does on a worker."""
    from sensorlake import Lake
    from sensorlake.api import run
    from sensorlake.derive import shards as hour_shards
    from sensorlake.ingest import batches, closing
    from sensorlake.ingest import shards as file_shards
    from sensorlake.records import settings

    seconds: Counter[str] = Counter()

    @contextmanager
    def step(name: str) -> Iterator:
        began = time.process_time()
        dataset = Lake(folder, _clock=lambda: workload.START + timedelta(minutes=minute + 5))._project.dataset(
            "weather"
        )
        yield dataset
        if not name.startswith("shards"):
            dataset.ledger.checkpoint()
        seconds[name] += time.process_time() - began

    with step("plan files") as dataset:
        settings.adopt(dataset)
        shards, prepared = file_shards.plan(dataset, 1000), []
    for shard in shards:
        with step("shards of files") as dataset:
            prepared.append((shard, file_shards.prepare(dataset, shard)))
    with step("commit files, close") as dataset:
        file_shards.commit(dataset, prepared)
        batches.ingest(dataset)
        closing.close(dataset)
    for table in ("refined", "hourly", "daily"):
        with step(f"plan and commit {table}") as dataset:
            spans, drafts = hour_shards.plan(dataset, table, 24), []
        for hours in spans:
            with step(f"shards of {table}") as dataset:
                drafts += hour_shards.prepare(dataset, table, hours)
        with step(f"plan and commit {table}") as dataset:
            hour_shards.commit(dataset, table, drafts)
    with step("network") as dataset:
        run.recompute(dataset)
    with step("nothing to do") as dataset:
        run.run(dataset)
    return seconds


def _sizes(folder: Path) -> Counter[str]:
    zones = (folder / "lake").glob("*")
    return Counter({zone.name: sum(f.stat().st_size for f in zone.rglob("*") if f.is_file()) for zone in zones})


if __name__ == "__main__":
    main()
