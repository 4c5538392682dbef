"""The package as it is installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import dagster as dg
import pytest
import yaml

import sensorlake
from sites import ROOT

FOLDERS = {"pipeline": "sensorlake", "assets": "sensorlake/assets", "resources": "sensorlake/resources"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder that a freshly built wheel unpacks to."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    zipfile.ZipFile(next(source.glob("dist/*.whl"))).extractall(target)
    return target


def test_pyproject_lists_every_package_and_no_other():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    modules = (
        Path(FOLDERS[name], path.relative_to(ROOT / name)) for name in FOLDERS for path in (ROOT / name).rglob("*.py")
    )

    assert sorted(listed) == sorted({".".join(module.parent.parts) for module in modules})


def test_the_wheel_holds_every_file_of_the_three_folders(installed):
    files = [(path, name) for name in FOLDERS for path in (ROOT / name).rglob("*.*") if "__pycache__" not in path.parts]

    assert len(files) > 100
    assert [
        path for path, name in files if not (installed / FOLDERS[name] / path.relative_to(ROOT / name)).exists()
    ] == []


@pytest.mark.slow
def test_the_demo_runs_from_the_wheel_through_dagster_and_ends_with_a_changed_daily_mean(installed, tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert str(installed) in python("-c", "import sensorlake; print(sensorlake.__file__)").stdout
    ended = python("-m", "sensorlake", "demo", "site")

    assert (ended.returncode, ended.stderr) == (0, "")
    assert "n from 216 to 288" in ended.stdout.split("A daily mean")[1]
    assert ended.stdout.endswith("sensorlake -C site serve\n")
    findings = sensorlake.open(tmp_path / "site").status()["weather"].findings
    assert [(each.kind, each.channel) for each in findings if each.alarm] == [("failing", "temp")]
    with dg.DagsterInstance.from_config(str(tmp_path / "site/.sensorlake/dagster")) as instance:
        assert len(instance.get_materialized_partitions(dg.AssetKey(["weather", "lake_feature"]))) >= 48


def test_the_demo_leaves_a_folder_with_other_files_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("three years")
    ended = subprocess.run([sys.executable, "-m", "sensorlake", "demo", tmp_path], capture_output=True, text=True)

    assert (ended.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["thesis.txt"])


def test_the_workspace_of_the_checkout_loads_an_example_project(tmp_path, monkeypatch):
    (entry,) = yaml.safe_load((ROOT / "workspace.yaml").read_text())["load_from"]
    monkeypatch.chdir(tmp_path)
    example = __import__(entry["python_module"]["module_name"], fromlist=["defs"])

    dg.Definitions.validate_loadable(example.defs)
    assert sensorlake.open("build/example").run()["weather"].n_new > 3000
