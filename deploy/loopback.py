"""Starts all that a cluster has on 127.0.0.1: PostgreSQL, Redis, MinIO, Celery workers and Dagster's UI.

    python deploy/loopback.py DIR [--workers N] [--port N]

DIR is a project whose `lake` is s3://BUCKET/PREFIX. That bucket is made on the MinIO started here, which keeps its data
in DIR/.sensorlake/cluster, beside the logs. An empty DIR gets a small sample project.
"""

import argparse
import math
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import botocore.session
import yaml
from botocore.config import Config

HERE = Path(__file__).resolve().parent
PROGRAMS = ("initdb", "postgres", "pg_isready", "redis-server", "minio")
SAMPLE = """\
project: sample
lake: s3://sample/lake
datasets:
  weather:
    start: 2026-03-01T00:00:00Z
    end: 2026-03-07T00:00:00Z
    cadence: 5m
    sources: [{path: inbox/*.csv, timezone: UTC, sid: {column: sid}}]
    channels:
      temp: {unit: degC, checks: {range: {fail: [-40, 50]}}}
"""


class Cluster(ExitStack):
    """Leaving it ends every process that it started. `environment` is what any other needs to join in."""

    def __init__(self, project: Path, step_seconds: int = 900) -> None:
        super().__init__()
        self.project, self.workers = project.resolve(), {}
        self.folder, self._password = self.project / ".sensorlake" / "cluster", secrets.token_hex(16)
        self.environment = {
            "SENSORLAKE_PROJECT": str(self.project),
            "SENSORLAKE_STEP_SECONDS": str(step_seconds),
            "DAGSTER_HOME": str(self.folder),
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "AWS_ACCESS_KEY_ID": "sensorlake",
            "AWS_SECRET_ACCESS_KEY": self._password,
            "AWS_SESSION_TOKEN": "",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self, n_workers: int) -> None:
        lake = str(yaml.safe_load((self.project / "sensorlake.yaml").read_text()).get("lake"))
        if not lake.startswith("s3://"):
            sys.exit(f"{self.project}/sensorlake.yaml: a cluster's lake is on S3. Set `lake: s3://BUCKET/PREFIX`.")
        if missing := [name for name in PROGRAMS if not shutil.which(name)]:
            sys.exit(f"Not on the PATH: {', '.join(missing)}. conda-forge has postgresql, redis-server, minio-server.")
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        shutil.copy(HERE / "dagster.yaml", self.folder)
        self._redis()
        self._minio(lake.split("/")[2])
        self._postgres()
        # Processes that find an empty database would all make its tables at once.
        self.run("tables", [sys.executable, "-c", "import dagster; dagster.DagsterInstance.get()"], wait=True)
        worker = [sys.executable, "-m", "celery", "-A", "dagster_celery.app", "worker", "--concurrency", "1"]
        for name in (f"worker{number + 1}" for number in range(n_workers)):
            quietly = ["--hostname", f"{name}@loopback", "--without-mingle", "--without-gossip"]
            self.workers[name] = self.run(name, worker + quietly, {"PYTHONPATH": str(HERE), "C_FORCE_ROOT": "1"})

    def run(self, name: str, command: list, environment: dict | None = None, wait: bool = False, **options):
        """Starts a process in a group of its own, with a log of that name."""
        with open(self.folder / f"{name}.log", "wb") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                env=os.environ | self.environment | (environment or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **{"cwd": self.folder} | options,
            )
        self.callback(_stop, process)
        if wait and process.wait():
            self._fail(name)
        return process

    def _redis(self) -> None:
        port, settings = _free_port(), self.folder / "redis.conf"
        settings.write_text(f'bind 127.0.0.1\nport {port}\nsave ""\nrequirepass {self._password}\n')
        self._await("redis", self.run("redis", ["redis-server", settings]), lambda: _listens(port))
        self.environment["SENSORLAKE_REDIS_URL"] = f"redis://:{self._password}@127.0.0.1:{port}/0"

    def _minio(self, bucket: str) -> None:
        port = _free_port()
        settings = {"MINIO_ROOT_USER": "sensorlake", "MINIO_ROOT_PASSWORD": self._password, "HOME": str(self.folder)}
        settings |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", self.folder / "minio"]
        self._await("minio", self.run("minio", command, settings), lambda: _listens(port))
        endpoint = f"http://127.0.0.1:{port}"
        self.environment |= dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"), endpoint)
        s3 = botocore.session.get_session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=endpoint,
            aws_access_key_id="sensorlake",
            aws_secret_access_key=self._password,
            config=Config(retries={"max_attempts": 10}),
        )
        with suppress(s3.exceptions.BucketAlreadyOwnedByYou):
            s3.create_bucket(Bucket=bucket)

    def _postgres(self) -> None:
        """Its data is thrown away at the end: Dagster's database is only a view of the lake."""
        port, folder = _free_port(), Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sensorlake-pg-")))
        (folder / "password").write_text(self._password)
        options: dict = {"cwd": folder}
        programs = Path(str(shutil.which("initdb"))).resolve().parent
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            options |= {"user": "nobody", "extra_groups": []}
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
            programs = _within_reach(programs, folder)
        made = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "dagster",
            "-A",
            "scram-sha-256",
            "--pwfile",
            "password",
            "-E",
            "UTF8",
        ]
        try:
            self.run("initdb", [*made, "--no-sync", "--no-locale"], wait=True, **options)
        except PermissionError:
            sys.exit(f"The user `nobody` can't run {programs}/initdb. Install it elsewhere, or don't be root.")
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "fsync=off"]
        probe = ["pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "dagster"]
        self._await("postgres", self.run("postgres", command, **options), lambda: not subprocess.call(probe))
        url = f"postgresql+psycopg2://dagster:{self._password}@127.0.0.1:{port}/postgres"
        self.environment["SENSORLAKE_POSTGRES_URL"] = url

    def _await(self, name: str, process: subprocess.Popen, is_ready) -> None:
        while not is_ready():
            if process.poll() is not None:
                self._fail(name)
            time.sleep(0.1)

    def _fail(self, name: str) -> None:
        sys.exit(f"{name} failed:\n{(self.folder / f'{name}.log').read_text()[-2000:]}")


def _within_reach(programs: Path, folder: Path) -> Path:
    """PostgreSQL's programs, or a copy of their conda environment in `folder` if that lies where only root can go."""
    prefix = programs.parent
    if all(path.stat().st_mode & 0o001 for path in programs.parents) or not (prefix / "conda-meta").is_dir():
        return programs
    for part in ("lib", "share"):
        shutil.copytree(prefix / part, folder / part, symlinks=True)
    (folder / "bin").mkdir()
    for name in ("initdb", "postgres"):
        shutil.copy(programs / name, folder / "bin")
    return folder / "bin"


def _stop(process: subprocess.Popen) -> None:
    if process.poll() is None:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _write_sample(project: Path) -> None:
    """Six days of 400 devices, a file per device and day."""
    (project / "inbox").mkdir(parents=True)
    (project / "sensorlake.yaml").write_text(SAMPLE)
    for day in range(6):
        times = [datetime(2026, 3, 1 + day, tzinfo=UTC) + timedelta(minutes=5 * step) for step in range(288)]
        cells = [(f"{at:%Y-%m-%d %H:%M}", 8 - 5 * math.cos(at.hour * math.pi / 12)) for at in times]
        for device in range(400):
            lines = "".join(f"{at},s{device:03},{value + device / 100:.2f}\n" for at, value in cells)
            (project / "inbox" / f"{day}-{device:03}.csv").write_text(f"time,sid,temp\n{lines}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path, metavar="DIR")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--port", type=int, default=3000, help="of Dagster's UI")
    given = parser.parse_args()
    if not any(given.project.glob("*")):
        _write_sample(given.project)
    elif not (given.project / "sensorlake.yaml").is_file():
        sys.exit(f"{given.project} has no sensorlake.yaml. Name a project, or an empty folder for a sample.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Cluster(given.project) as cluster:
        cluster.start(given.workers)
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in cluster.environment.items())
        (cluster.folder / "env").write_text(exports)
        serve = [sys.executable, "-m", "dagster", "dev", "-m", "sensorlake.assets.cluster", "-h", "127.0.0.1"]
        ui = cluster.run("dagster", [*serve, "-p", given.port])
        cluster._await("dagster", ui, lambda: _listens(given.port))
        print(f"Launch a backfill job at http://127.0.0.1:{given.port}. Ctrl-C ends it all.")
        print(f"To reach the lake from another shell: . {shlex.quote(str(cluster.folder / 'env'))}", flush=True)
        if ui.wait():
            cluster._fail("dagster")


if __name__ == "__main__":
    main()
