import json
import re
import runpy
import shlex
import subprocess
import textwrap
import tomllib

import jsonschema
import polars as pl
import pytest
import typer.main
import yaml

from sensorlake.cli import app
from sites import ROOT, SHARED, cli

DOCS = ROOT / "docs"
PAGES = sorted(DOCS.rglob("*.md"))
SETTINGS = """
project: harbour
datasets:
  weather:
    start: 2026-03-01
    cadence: 5m
    lateness_horizon: none
    exclude_flags: 4
    slo: {error_rate: none}
    sources:
      - {path: inbox/*.csv, time: [Date, Time], timezone: "-05:00", sid: {value: 7}, missing: -9999}
    channels:
      temp:
        unit: degC
        drift: true
        checks:
          range: {fail: [-40, 50], overrides: [{sid: a, fail: [0, 9]}]}
          flat_line: {tolerance: 0.01, fail: 6h}
          climatology: [{months: 1, suspect: [-20, 15]}]
          consistency: twice >= temp
          narrow: {check: range, suspect: [0, 30]}
      twice: {unit: degC, derive: 2 * temp}
"""


def blocks(page, language):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def links(page):
    """Each relative link, as the file that it leads to and its anchor."""
    targets = [target.partition("#") for target in re.findall(r"\]\(([^):]+)\)", prose(page))]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_to_a_heading_in_it():
    found = [(page.name, *link) for page in (ROOT / "README.md", *PAGES) for link in links(page)]

    assert found
    assert [(page, to) for page, to, _ in found if not to.exists()] == []
    assert [(page, to.name, anchor) for page, to, anchor in found if anchor and anchor not in anchors(to)] == []


def test_every_page_is_in_the_index():
    index = DOCS / "README.md"

    assert set(PAGES) - {to for to, _ in links(index)} == {index}


def test_every_module_and_folder_that_the_architecture_names_exists():
    named = re.findall(r"`([\w./]+(?:\.py|\.txt|/))`", prose(DOCS / "architecture.md"))

    assert named
    assert [path for path in named if not any((root / path).exists() for root in (ROOT, ROOT / "pipeline"))] == []


def test_the_architecture_lists_the_layers_that_imports_are_held_to():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    listed = re.findall(r"^\| (`\w+`(?:, `\w+`)*) \|", prose(DOCS / "architecture.md"), re.M)

    assert [row.replace("`", "").replace(",", " |") for row in listed] == contract["layers"]


def test_every_command_that_the_manual_shows_has_the_options_that_it_is_given():
    program, unknown = typer.main.get_command(app), []
    text = "".join(block for page in (ROOT / "README.md", *PAGES) for _, block in blocks(page, "sh|console"))
    shown = re.findall(r"^(?:\$ )?sensorlake (?:-C \S+ )?([^;\n]*)", text.replace("\\\n", ""), re.M)
    for line in shown:
        command, words = program, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        given = {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)}
        unknown += [(line, flag) for flag in given - {flag for param in command.params for flag in param.opts}]

    assert shown
    assert unknown == []


def follow(page):
    """Types a page's commands, and holds what they print against what it shows."""
    printed = ""
    for language, block in blocks(page, "sh|text"):
        if language == "text":
            for line in block.splitlines():
                assert re.search(".*".join(re.escape(" ".join(part.split())) for part in line.split("...")), printed)
        elif block.startswith("sensorlake "):
            done = [cli(*shlex.split(line)[1:]) for line in block.splitlines()]
            assert [(each.status, each.err) for each in done if each.status] == []
            printed = re.sub(" +", " ", "".join(each.out for each in done))
        else:
            subprocess.run(["sh", "-e"], input=block, text=True, check=True)
    return printed


def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    follow(DOCS / "tutorial.md")

    assert all((tmp_path / name).stat().st_size for name in ("hill.png", "report.html", "hourly.csv"))


@pytest.mark.slow
def test_a_stream_site_goes_from_its_files_to_an_approved_and_released_year_of_discharge(tmp_path, monkeypatch):
    """The rating is 5 (h - 0.1)^2 and the stage 0.6 + 0.3 sin t, so the mean is 5 (0.5^2 + 0.3^2 / 2)."""
    monkeypatch.chdir(tmp_path)

    explained = follow(DOCS / "tasks/quality/finish-a-stream-record.md")

    released = pl.read_parquet(list(tmp_path.glob("lake/releases/mill/stream/wy2025/**/daily/*.parquet")))
    days = released.filter(channel="discharge")
    assert (days.height, days["mean"].mean()) == (365, pytest.approx(5 * (0.5**2 + 0.3**2 / 2), rel=2e-4))
    assert set(released["channel"]) == {"stage", "discharge"}
    assert all(word in explained for word in ("inbox/level.csv", "inbox/baro.csv", "visit", "rating", "bob"))


def test_the_reference_and_the_schema_are_current():
    for name, text in runpy.run_path(str(DOCS / "generate.py"))["files"]().items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, "Run: .venv/bin/python docs/generate.py"


@pytest.fixture(scope="module")
def complaints():
    schema = json.loads(cli("schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    return lambda text: [error.message for error in validator.iter_errors(as_json(text))]


def as_json(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def test_the_schema_takes_what_the_loader_takes(complaints, tmp_path):
    (tmp_path / "sensorlake.yaml").write_text(SETTINGS)
    assert cli("-C", tmp_path, "status").status == 0

    shown = [block for page in PAGES for _, block in blocks(page, "yaml") if block.startswith("project:")]
    cases = [path.read_text() for path in SHARED.glob("cases/*/sensorlake.yaml")]
    for text in (SETTINGS, *shown, *cases):
        assert complaints(textwrap.dedent(text)) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("cadence:", "cadense:"),
        ("flat_line:", "flatline:"),
        ("tolerance: 0.01", "tolerence: 0.01"),
        ("[-40, 50]", "[-40]"),
        ("drift: true", "kind: vector"),
        ("exclude_flags: 4", "exclude_flags: [5]"),
    ],
)
def test_the_schema_and_the_loader_refuse_the_same_slips(complaints, tmp_path, right, wrong):
    (tmp_path / "sensorlake.yaml").write_text(text := SETTINGS.replace(right, wrong))

    assert complaints(text)
    assert cli("-C", tmp_path, "status").status == 2


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rep", ["repair", "report"]),
        ("device s", ["set", "suspend"]),
        ("export weather network_h", ["network_hourly"]),
        ("export weather refined --format ne", ["netcdf"]),
        ("plot --as", ["--as-of"]),
    ],
)
def test_the_shell_completes_commands_options_and_their_values(monkeypatch, typed, offered):
    monkeypatch.setenv("_SENSORLAKE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"sensorlake {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))

    assert sorted(cli().out.split()) == offered
