from datetime import timedelta

import pytest

from sensorlake.model.time import parse_duration
from sensorlake.model.units import conversion
from sites import cli

GOOD = """\
project: harbour
datasets:
  weather:
    start: 2026-03-01T00:00:00Z
    cadence: 5m
    sources:
      - path: inbox/*.csv
        timezone: UTC
    channels:
      temp:
        unit: degC
        checks:
          spike: {suspect: 3, fail: 8}
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "remedy"),
    [
        ("cadence:", "cadance:", 5, "Did you mean `cadence`?"),
        ("    cadence: 5m\n", "", 3, "`cadence` is required"),
        ("5m", "5", 5, "such as 20ms"),
        ("5m", "0s", 5, "longer than zero"),
        ("00:00:00Z", "00:00:00", 4, "has no zone"),
        ("5m\n", "5m\n    end: 2020-01-01\n", 3, "`end` must lie after `start`"),
        ("5m\n", "5m\n    end: 2026-02-30T00:00:00Z\n", 6, "`2026-02-30T00:00:00Z` is no ISO 8601 time"),
        ("degC", "\udcb0C", 11, "this is not UTF-8"),
        ("5m\n", "5m\n    stamp: middle\n", 6, "'instant', 'start' or 'end'"),
        ("5m\n", "5m\n    cadence: 1m\n", 6, "given twice, first on line 5"),
        ("UTC", "Mars/Olympus", 8, "Europe/Brussels"),
        ("timezone", "timzone", 8, "Did you mean `timezone`?"),
        ("degC", "blorps", 11, "For a plain label"),
        ("unit: degC", "unit: hPa\n        source_unit: K", 10, "different things"),
        ("temp:", "sid:", 10, "Rename the channel"),
        ("temp:", "channel:", 10, "add `from: channel`"),
        ("temp:", "window:", 10, "add `from: window`"),
        ("spike:", "spoke:", 13, "Did you mean `spike`?"),
        ("suspect:", "suspekt:", 13, "Did you mean `suspect`?"),
        ("{suspect: 3, fail: 8}", "{}", 13, "`suspect`"),
        ("harbour", "../harbour", 1, "can't be a name"),
        ("inbox/*.csv", "*.csv", 7, "quote values"),
    ],
)
def test_wrong_settings_exit_2_with_the_file_the_line_and_a_remedy(tmp_path, old, new, line, remedy):
    (tmp_path / "sensorlake.yaml").write_text(GOOD.replace(old, new), errors="surrogateescape")
    ended = cli("-C", tmp_path, "run")

    assert (ended.status, ended.out) == (2, "")
    assert f"sensorlake.yaml, line {line}: " in ended.err
    assert remedy in ended.err
    assert not (tmp_path / "lake").exists()


@pytest.mark.parametrize("content", [None, b"", b"- a list", b"\xff\xfe\x00"])
def test_a_folder_without_usable_settings_exits_2(tmp_path, content):
    if content is not None:
        (tmp_path / "sensorlake.yaml").write_bytes(content)
    ended = cli("-C", tmp_path, "status")

    assert (ended.status, "sensorlake.yaml" in ended.err) == (2, True)


def test_an_offset_needs_no_quotes(tmp_path):
    (tmp_path / "sensorlake.yaml").write_text(GOOD.replace("UTC", "+10:00"))

    assert cli("-C", tmp_path, "run").status == 0


@pytest.mark.parametrize(
    ("text", "seconds"), [("20us", 2e-5), ("20ms", 0.02), ("1h30m", 5400), ("7d", 604800), ("-1.5s", -1.5)]
)
def test_durations_read_as_written(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("source", "target", "value", "expected"),
    [
        ("°F", "degC", 212, 100),
        ("Deg C", "K", 0, 273.15),
        ("Pa", "hPa", 101325, 1013.25),
        ("cfs", "m^3/s", 1, 0.028316846592),
    ],
)
def test_units_convert_as_loggers_spell_them(source, target, value, expected):
    factor, offset = conversion(source, target)

    assert value * factor + offset == pytest.approx(expected, rel=1e-12)
