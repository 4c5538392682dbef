"""Where a project's Dagster history is kept."""

from importlib.resources import files
from pathlib import Path


def home_of(project: Path) -> Path:
    """The folder for `DAGSTER_HOME`, made on first use."""
    home = project.resolve() / ".sensorlake" / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        (home / "dagster.yaml").write_text(files(__package__).joinpath("instance.yaml").read_text())
        (home.parent / ".gitignore").write_text("*\n")
    return home
