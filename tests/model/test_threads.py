"""How many threads work on columns."""

import threading

import polars as pl
import pytest

from sensorlake.model import threads

MIB = 2**20


@pytest.mark.parametrize(
    ("n_cores", "working_mib", "n_threads"), [(1, 8000, 1), (6, 8000, 6), (6, 1600, 4), (6, 100, 2)]
)
def test_as_many_threads_work_as_there_are_cores_and_as_fit(monkeypatch, n_cores, working_mib, n_threads):
    monkeypatch.setattr(pl, "thread_pool_size", lambda: n_cores)
    # With fewer threads, they never meet.
    meeting, seen = threading.Barrier(n_threads, timeout=60), set()

    def work(item):
        seen.add(threading.get_ident())
        meeting.wait()
        return -item

    with threads.within_budget(working_mib * MIB):
        results = threads.in_threads(work, range(24), worthwhile=True, bytes_each=100 * MIB)

    assert results == list(range(0, -24, -1))
    assert len(seen) == n_threads
