"""Setting one value in a settings file, however a person has laid it out."""

import pytest
import yaml

from sensorlake import SettingsError
from sensorlake.suggestions.settings_file import SettingsFile

HEAD = """# The harbour's masts, in °C
project:   harbour   # spaced by hand
datasets:
    weather:
        start: 2026-03-01
        cadence: 5m
        sources: [{path: "inbox/*.csv", timezone: '+01:00'}]
        channels:
"""
TEMP = ("datasets", "weather", "channels", "temp", "checks")
STUCK = {"tolerance": 0.05, "fail": "6h"}
LAYOUTS = [
    "temp: {unit: degC}   # mine",
    "temp: {unit: degC, checks: {range: {fail: [0, 9]}}}  # mine\nrh: {unit: percent}",
    "temp:\n    unit: degC\n    checks:   # mine\nrh: {unit: percent}",
    "temp:\n  checks: {}  # mine\n  unit: degC",
    "temp:\n  unit: degC\n  desc: |\n    Two # mine\n    lines\n\nrh: {unit: percent}",
    "temp:\n  unit: degC\n  checks:\n    range:\n      fail:\n      - 0\n      - 9  # mine\n# the end",
    "temp: {unit: degC,  # mine\n  checks: {range: {fail: [0, 9]},},\n  }",
    "air: &air {unit: degC, checks: {range: {fail: [0, 9]}}}  # mine\ntemp: *air",
    "temp: &air {unit: degC, checks: {range: {fail: [0, 9]}}}  # mine\nsoil: *air",
    "temp: &air  # mine\n  unit: degC\n  checks: &usual\n    range: {fail: [0, 9]}\nsoil: *air\n"
    "x: {unit: K, checks: *usual}",
    "air: {unit: degC, checks: &usual {range: {fail: [0, 9]}}}\ntemp:\n  unit: degC\n  checks: *usual  # mine",
    "air: &air {unit: degC, checks: {range: {fail: [0, 9]}}}\ntemp:\n  <<: *air  # mine",
]


def saved(tmp_path, channels, encode=str.encode):
    path = tmp_path / "sensorlake.yaml"
    path.write_bytes(encode(HEAD + "\n".join(line and " " * 12 + line for line in channels.split("\n"))))
    return path


def channels_in(path):
    return yaml.safe_load(path.read_bytes())["datasets"]["weather"]["channels"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_check_is_added_to_one_channel_and_nothing_else_changes(tmp_path, layout):
    before, file = channels_in(path := saved(tmp_path, layout)), SettingsFile(path)
    file.set((*TEMP, "stuck"), STUCK, "why")
    file.set((*TEMP, "spike"), {"fail": 3})
    file.save()

    checks = (before["temp"].get("checks") or {}) | {"stuck": STUCK, "spike": {"fail": 3}}
    assert channels_in(path) == before | {"temp": before["temp"] | {"checks": checks}}
    assert path.read_text().startswith(HEAD)
    assert "# mine" in path.read_text()
    assert SettingsFile(path).get((*TEMP, "stuck")) == (STUCK, "" if "},}" in layout else "why")


@pytest.mark.parametrize(
    "layout", [LAYOUTS[1], "temp:\n  unit: degC\n  checks:\n    range:\n      fail: [0, 9]  # mine\n"]
)
def test_setting_one_limit_changes_only_its_characters(tmp_path, layout):
    path = saved(tmp_path, f"{layout}\n", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"))
    path.chmod(0o640)
    before, file = path.read_bytes(), SettingsFile(path)
    file.set((*TEMP, "range", "fail"), [-5, float("inf")])
    file.save()

    assert path.read_bytes() == before.replace(b"[0, 9]", b"[-5, .inf]")
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_long_value_is_wrapped_and_device_names_stay_text(tmp_path):
    sids = [f"{n:03}" for n in range(60)] + ["no", "10:30", "a: b", "1e3"]
    check = {"suspect": 1, "offsets": dict.fromkeys(sids, 1e-7), "overrides": [{"sid": sids, "suspect": 2}]}
    file = SettingsFile(path := saved(tmp_path, LAYOUTS[0]))
    for options in (check, STUCK, check):
        file.set((*TEMP, "cross_sensor"), options, "why")
    file.save()

    assert SettingsFile(path).get((*TEMP, "cross_sensor")) == (check, "why")
    assert max(map(len, path.read_text().splitlines())) <= 120


def test_nothing_is_written_that_would_not_load_or_would_undo_somebodys_edit(tmp_path):
    before, file = (path := saved(tmp_path, LAYOUTS[1])).read_text(), SettingsFile(path)
    file.set((*TEMP, "range", "fail"), [9, 0])
    with pytest.raises(SettingsError, match=r"sensorlake.yaml, line 9: .*lower bound first"):
        file.save()

    file.set((*TEMP, "range", "fail"), [0, 5])
    path.write_text(before + "\n# newer")
    with pytest.raises(SettingsError, match="changed meanwhile"):
        file.save()
    assert [each.read_text() for each in tmp_path.iterdir()] == [before + "\n# newer"]


def test_a_value_that_other_settings_share_is_refused(tmp_path):
    shared = "temp: {unit: degC, checks: {range: {fail: &b [0, 9]}}}\nsoil: {unit: degC, checks: {range: {fail: *b}}}"
    with pytest.raises(SettingsError, match=r"Set it by hand to \[0, 5\]"):
        SettingsFile(saved(tmp_path, shared)).set((*TEMP, "range", "fail"), [0, 5])
