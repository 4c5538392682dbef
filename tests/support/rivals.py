"""Writers in processes of their own, to be raced and killed."""

import multiprocessing
import os
import signal
import threading
from itertools import count

import sensorlake
from sensorlake.store import open_store
from servers import WRITES, FailingStore

# Each process starts from one that has done the imports, which take longer than the work.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["sensorlake.api", "pandera.polars", "pyarrow.parquet", "pytest", "s3fs"])


def start(work, site, *arguments):
    """Calls `work(site, *arguments)` in a new process, with the AWS settings of this one."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    process = PROCESSES.Process(target=_enter, args=(settings, work, site, arguments), daemon=True)
    process.start()
    return process


def finish(process):
    """Its exit status. The limit only keeps a broken build from hanging."""
    process.join(600)
    return process.exitcode


def _enter(settings, work, site, arguments):
    os.environ.update(settings)
    work(site, *arguments)


def everything(site, n_writes=None, delay=0):
    """Runs, compacts and expires. It is killed outright, so many seconds after the start of that write."""
    writes = count()

    def watch(verb, key):
        if verb in WRITES and next(writes) == n_writes:
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()

    store = FailingStore(open_store(site.project["lake"], site.folder), watch)
    lake = sensorlake.Lake(site.folder, _clock=lambda: site.now, _store=store)
    lake.run()
    lake.compact(force=True)
    lake.expire()


def write(site, barrier, names):
    """Moves files into the inbox one by one, and runs after each."""
    barrier.wait()
    for name in names:
        os.rename(site.folder / "coming" / name, site.inbox / name)
        site.lake.run()


def compact(site, barrier, is_over):
    barrier.wait()
    while not is_over.wait(0.1):
        site.lake.compact(force=True)
    site.lake.compact(force=True)
