"""The Vlinder network: 28 real stations in two overlapping files. SENSORLAKE_SAMPLES names the folder of samples."""

import shutil
import tempfile
from pathlib import Path

from .measure import SAMPLES, SENSORLAKE, Cost, process, report, side_by_side


def case(scratch: Path) -> Path | None:
    """A project with the files in its inbox, if they are here."""
    if not (SAMPLES / "cases" / "vlinder").is_dir():
        print("      skipped: the sample files are not here")
        return None
    (folder := scratch / "case").mkdir()
    shutil.copyfile(SAMPLES / "cases" / "vlinder" / "sensorlake.yaml", folder / "sensorlake.yaml")
    shutil.copytree(SAMPLES / "corpus" / "network-vlinder", folder / "inbox", ignore=shutil.ignore_patterns("demo_*"))
    return folder


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if not (folder := case(Path(scratch))):
            return

        def once() -> Cost:
            shutil.rmtree(folder / "lake", ignore_errors=True)
            return process([*SENSORLAKE, "-C", folder, "run"])

        seconds = side_by_side({"run": once})["run"].seconds
    report("sensorlake run", f"{seconds:.1f} s", "under 10 s", holds=seconds < 10)
