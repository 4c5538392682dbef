"""Running a generator: a program of a locked version that writes files into a folder."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from ..model.errors import SensorlakeError
from .declaration import Generator

TPCH = "tpchgen-cli"
# Whatever the machine, a generator sees one locale and one zone.
_ENVIRONMENT = {"LC_ALL": "C.UTF-8", "TZ": "UTC"}


def version_of(program: str, base: Path) -> str:
    return _run([program, "--version"], base).strip().partition("\n")[0]


def generate(generator: Generator, scale_factor: str | None, base: Path, output: Path) -> dict[str, Path]:
    """Runs it in the folder `base`, and gives the files that it wrote by their relative paths."""
    program = generator.command[0]
    if (version := version_of(program, base)) != generator.version:
        raise SensorlakeError(
            f"{program} is at `{version}`, and the registry locks `{generator.version}`. "
            "Install that version, or audit the new one and review its outputs."
        )
    output.mkdir()
    filled = (word.replace("{scale_factor}", scale_factor or "") for word in generator.command)
    _run([word.replace("{output}", str(output)) for word in filled], base)
    return {path.relative_to(output).as_posix(): path for path in sorted(output.rglob("*")) if path.is_file()}


def _run(command: list[str], base: Path) -> str:
    name, *arguments = command
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if not (program := shutil.which(base / name if "/" in name else name, path=folders)):
        remedy = 'In the sensorlake checkout, run: pip install ".[tpch]"' if name == TPCH else "Install it."
        raise SensorlakeError(f"The generator {name} is not installed. {remedy}")
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=base,
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise SensorlakeError(f"{program} can't be run: {error.strerror}. A script needs a #! line.") from error
    if done.returncode:
        raise SensorlakeError(
            f"`{' '.join(command)}` ended with status {done.returncode}. Mend that, then run again. "
            f"It said: {done.stderr.strip()[-1000:] or 'nothing'}"
        )
    return done.stdout
