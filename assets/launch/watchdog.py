"""Stops Dagster once `up` has gone, however that ended: its end closes this script's standard input."""

import signal
import sys
from contextlib import suppress

import psutil

_GRACE_SECONDS = 30


def stop(process: psutil.Process) -> None:
    """Ends a process and all that it has started. On Windows, ending it gives it no chance to do that itself."""
    with suppress(psutil.NoSuchProcess):
        started = process.children(recursive=True)
        process.terminate()
        psutil.wait_procs([process], _GRACE_SECONDS)
        for each in (process, *started):
            with suppress(psutil.NoSuchProcess):
                each.terminate()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    watched = psutil.Process(int(sys.argv[1]))
    sys.stdin.read()
    stop(watched)
