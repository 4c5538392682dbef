"""`sensorlake up`: Dagster's UI and daemon and the workbench for one project, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import filelock

from sensorlake.cli.terminal import say
from sensorlake.model.errors import SensorlakeError
from sensorlake.server import PORT
from sensorlake.server.app import create_app
from sensorlake.server.listening import in_background, listen, url_of

from ..metadata.workbench import URL_VARIABLE
from . import watchdog
from .home import home_of

_HOST = "127.0.0.1"
_WORKSPACE = "load_from:\n  - python_module: {module_name: sensorlake.assets.location, location_name: sensorlake}\n"
_STATUS = dg.DagsterRunStatus


def serve(project: Path, port: int) -> int:
    """Runs until it is interrupted. If this process is killed, a watchdog sees its pipe close and stops Dagster."""
    home = home_of(project)
    try:
        lock = filelock.FileLock(home.parent / "up.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise SensorlakeError(f"`sensorlake up` is running for {project} already. Stop that one first.") from None
    with lock, _workbench(project, port) as workbench:
        _await_free(port)
        _cancel_leftovers(home)
        (home / "workspace.yaml").write_text(_WORKSPACE)
        options = ["--host", _HOST, "--port", str(port), "--log-level", "warning"]
        # Dagster warns at each start that it would rather be called through `dg`, which needs a project of its own.
        command = [sys.executable, "-W", "ignore", "-m", "dagster", "dev", *options]
        environment = os.environ | {"DAGSTER_HOME": str(home), "SENSORLAKE_PROJECT": str(project.resolve())}
        dagster = subprocess.Popen(command, cwd=home, env=environment | {URL_VARIABLE: workbench})
        guard = subprocess.Popen([sys.executable, "-P", watchdog.__file__, str(dagster.pid)], stdin=subprocess.PIPE)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            while dagster.poll() is None and not _answers(port):
                time.sleep(0.3)
            if dagster.poll() is None:
                say(
                    f"sensorlake is up at http://{_HOST}:{port}, and watching the inbox. Ctrl-C stops it.\n"
                    f"The workbench is at {workbench}",
                    "bold",
                )
            dagster.wait()
            raise SensorlakeError("Dagster has stopped; its own messages are above. Nothing is lost: start it again.")
        except KeyboardInterrupt:
            return 0
        finally:
            # Ctrl-C has reached Dagster too, and a second signal at once would cut its shutdown short.
            time.sleep(0.5)
            guard.stdin.close()  # type: ignore[union-attr]
            dagster.wait()
            guard.wait()


@contextmanager
def _workbench(project: Path, dagster_port: int) -> Iterator[str]:
    """Serves it, and gives its URL."""
    app = create_app(project, dagster_url=f"http://{_HOST}:{dagster_port}")
    with listen(0 if dagster_port == PORT else PORT, or_any=True) as listener, in_background(app, listener):
        yield url_of(listener)


def _cancel_leftovers(home: Path) -> None:
    """Runs that were going when the last `up` ended would hold their places in the queue."""
    with dg.DagsterInstance.from_config(str(home)) as instance:
        for run in instance.get_runs(dg.RunsFilter(statuses=[_STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING])):
            instance.report_run_canceled(run, "sensorlake was stopped. The sensors start again what is left to do.")


def _await_free(port: int) -> None:
    """An earlier `up` that was killed takes a moment to let go."""
    deadline = time.monotonic() + 10
    while _answers(port):
        if time.monotonic() > deadline:
            raise SensorlakeError(f"Port {port} is in use. Choose another with --port N.")
        time.sleep(0.5)


def _answers(port: int) -> bool:
    """Whether something listens on the port. Binding finds that out without a word to whatever it is."""
    with socket.socket() as probe:
        # On Windows, this option would let the probe share a port that is in use.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt")
        try:
            probe.bind((_HOST, port))
        except OSError:
            return True
    return False
