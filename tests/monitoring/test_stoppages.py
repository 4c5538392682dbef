"""What stops a dataset shows in `status`, and stops nothing else."""

import errno
import os
import subprocess
import sys
from pathlib import PureWindowsPath

import pytest

from sensorlake import SensorlakeError
from sensorlake.store.paths import extended
from sites import Site, at, minutes

# Stands for a reader that a file drives out of memory. Python runs it at the start of every process.
DEADLY = """
import os
from sensorlake import readers
read = readers.read
readers.read = lambda pieces, request: os._exit(137) if any(b"666" in p.data for p in pieces) else read(pieces, request)
"""


def alarms(site):
    return {finding.kind: finding.text for finding in site.lake.status()["weather"].findings if finding.alarm}


@pytest.fixture
def running(site):
    site.deliver("a", minutes("09:00", 60)).run(at="10:10")
    assert site.cli("status", "--check").status == 0
    return site


def test_a_failed_run_fails_the_status_until_one_succeeds(running):
    blocker = running.folder / "lake/lake_raw/test/weather/date=2026-03-01/hour=10"
    blocker.write_text("")
    with pytest.raises(SensorlakeError):
        running.deliver("a", minutes("10:00", 60)).run(at="10:59")

    assert "hour=10" in alarms(running)["failed"] and running.cli("status", "--check").status == 1
    blocker.unlink()
    running.run()
    assert alarms(running) == {}


def test_settings_that_a_run_would_refuse_fail_the_status(running):
    assert "relabel numbers" in alarms(running.configure(channels={"temp": {"unit": "degF"}}))["settings"]
    assert running.cli("run").status == 2
    assert alarms(running.configure(channels={"temp": {"unit": "degC"}})) == {}


def test_no_window_closes_as_empty_while_a_folder_is_missing(running):
    running.inbox.rename(running.folder / "unmounted")
    assert "inbox is missing" in alarms(running)["source"]

    ran = running.run(at="9 10:10")
    assert (ran.n_closed, "inbox is missing" in ran.warnings[0]) == (0, True)

    (running.folder / "unmounted").rename(running.inbox)
    ran = running.deliver("a", minutes("10:00", 60)).run()
    assert (ran.n_closed, ran.n_amendments, running.window("10:00").n_original) == (9 * 24, 0, 60)


def test_an_unreadable_subfolder_stops_nothing_else(running, monkeypatch):
    """Permissions don't bind the superuser, whom tests may run as."""
    scandir = os.scandir

    def forbidding(path):
        if str(path).endswith(("locked", ".hidden")):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    running.write("locked/b.csv", "").write(".hidden/c.csv", "").deliver("a", minutes("10:00", 60))
    monkeypatch.setattr(os, "scandir", forbidding)
    running.run(at="12:10")

    assert running.rows("windows", "window")[-1] == at("10:00") and running.window("10:00", "hourly").n == 60
    assert "locked can't be listed: Permission denied" in alarms(running)["source"]
    assert "source" not in alarms(running.configure(source={"exclude": ["inbox/locked/**"]}))


def test_one_broken_dataset_keeps_no_other_from_running_or_being_seen(running):
    text = (running.folder / "sensorlake.yaml").read_text()
    (running.folder / "sensorlake.yaml").write_text(text + text.partition("datasets:\n")[2].replace("weather", "other"))
    max((running.folder / "lake").rglob("commits/*")).write_text("")

    with pytest.raises(SensorlakeError, match="damaged"):
        running.lake.run()

    assert {name: status.ok for name, status in running.lake.status().items()} == {"weather": False, "other": True}
    assert running.lake.query("other", "raw").height == 60


def test_a_file_that_kills_runs_is_found_and_quarantined(running, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(DEADLY)
    running.deliver("b", [("10:00", 666)], "bomb.csv").deliver("a", minutes("10:00", 3))
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "SENSORLAKE_NOW": at("10:20").isoformat()}

    def run():
        return subprocess.run(
            [sys.executable, "-m", "sensorlake", "run"], cwd=running.folder, env=environment
        ).returncode

    assert run() == 137 and "killed" in alarms(running)["failed"]
    assert [run(), run()] == [137, 3]
    assert running.query("raw").height == 63
    assert "bomb.csv: reading it has killed the process" in alarms(running)["quarantined"]
    assert "failed" not in alarms(running)


def test_a_glob_may_be_spelled_with_backslashes(site):
    site.configure(source={"path": r"inbox\**\*.csv", "exclude": [r"inbox\old\*"]})
    site.deliver("a", minutes("09:00", 2), "new/a.csv").deliver("b", minutes("09:00", 2), "old/b.csv").run(at="10:10")

    assert site.rows("deliveries", "path") == ["inbox/new/a.csv"]


@pytest.mark.parametrize(
    ("path", "long"),
    [("C:/lake/../a", r"\\?\C:\a"), (r"\\nas\share\a", r"\\?\UNC\nas\share\a"), (r"\\?\C:\a", r"\\?\C:\a")],
)
def test_a_windows_path_takes_the_form_that_may_be_long(path, long):
    assert extended(path) == long and PureWindowsPath(long).is_absolute()


def test_a_console_that_lacks_a_letter_gets_its_escape(tmp_path):
    site = Site(tmp_path)
    site.deliver("Łódź", minutes("09:00", 2)).run(at="12:10")
    environment = os.environ | {"PYTHONIOENCODING": "cp437", "SENSORLAKE_NOW": site.now.isoformat()}

    ended = subprocess.run(
        [sys.executable, "-m", "sensorlake", "status"], cwd=tmp_path, env=environment, capture_output=True
    )

    assert (ended.returncode, r"\u0141ód\u017a has been silent" in ended.stdout.decode("cp437")) == (0, True)
