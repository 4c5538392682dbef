"""The one list: what is on it, that its ids last, that its commands work, and that everything counts it alike."""

import random
import re
import shlex

import pytest

from sensorlake.tables import objects
from sites import SIGNED, at, minutes

RANGE = {"unit": "degC", "checks": {"range": {"fail": [-40, 50]}}}
PLAIN = {"unit": "degC"}


def alarms(site):
    return [each for each in site.lake.status()["weather"].findings if each.alarm]


def paste(site, command):
    return site.cli(*shlex.split(command.replace("--by WHO --reason WHY", "--by ann --reason seen"))[1:]).status


def rows(start, n, *values, every=10):
    """Each value is a function of the row's index."""
    return [(time, *(value(i) for value in values)) for i, (time, _) in enumerate(minutes(start, n, every=every))]


def test_a_stretch_needs_a_person_after_three_failed_hours_and_keeps_its_id_until_it_ends(site, monkeypatch):
    site.configure(cadence="10m", channels={"temp": RANGE, "twice": {"unit": "degC", "derive": "2 * temp"}})
    site.deliver("a", rows("00:10", 17, lambda i: 99), columns=["temp"]).run(at="03:05")
    assert alarms(site) == []

    site.deliver("a", [("03:00", 99)], columns=["temp"]).run(at="04:05")
    (first,) = alarms(site)
    site.deliver("a", rows("03:10", 41, lambda i: 0 if i == 11 else 99), columns=["temp"]).run(at="10:05")
    monkeypatch.setattr(objects, "fetch", None)
    grown, later = alarms(site)
    assert (grown.id, grown.sid, grown.channel, grown.end) == (first.id, "a", "temp", at("05:00"))
    assert later.id != first.id
    monkeypatch.undo()
    site.deliver("a", [("00:00", 99)], columns=["temp"]).run()
    assert [(each.id, each.start) for each in alarms(site)] == [(first.id, at("00:00")), (later.id, at("05:10"))]

    site.lake.review("weather", "a", start=at("00:00"), end=at("01:00"), accept=True, **SIGNED)
    assert "--from 2026-03-01T01:00:00Z --to 2026-03-01T05:00:00Z" in alarms(site)[0].command
    assert ([paste(site, each.command) for each in alarms(site)], alarms(site)) == ([0, 0], [])


def test_commands_work_when_pasted_for_any_sid_and_not_with_their_placeholders(site):
    site.configure(cadence="30m", channels={"temp": RANGE})
    for n, sid in enumerate(["-1", "--help", "it's $a *"]):
        site.deliver(sid, rows("00:00", 8, lambda i: 99, every=30), f"{n}.csv")
    site.run(at="05:05")
    found = alarms(site)

    assert [each.kind for each in found] == ["gap"] * 3 + ["failing"] * 3
    for command in (found[0].command, "sensorlake run --by ann --reason WHY"):
        refused = site.cli(*shlex.split(command)[1:])
        assert (refused.status, "put your name" in refused.err) == (2, True)
    assert ([paste(site, each.command) for each in found], alarms(site)) == ([0] * 6, [])


def test_a_channel_that_stops_is_told_but_not_one_that_pauses_by_habit_or_was_never_there(site):
    site.configure(cadence="1h", channels={"temp": PLAIN, "soil": PLAIN})
    soils = {
        "stops": lambda i: 1 if i < 40 else None,
        "daily": lambda i: 1 if i % 12 == 0 else None,
        "lacks": lambda i: None,
        "mended": lambda i: None if 10 < i < 40 else 1,
    }
    for sid, soil in soils.items():
        site.deliver(sid, rows("00:00", 48, lambda i: 5, soil, every=60))
    site.run(at="1 22:05")
    (found,) = alarms(site)
    assert (found.kind, found.sid, found.channel, found.start) == ("stopped", "stops", "soil", at("1 16:00"))

    assert paste(site, found.command) == 0
    site.run(at="2 00:05")
    assert alarms(site) == []


def test_a_check_that_judges_nothing_and_a_formula_that_gives_nothing_need_a_person(site):
    checks = {
        "cross_sensor": {"suspect": 5, "radius": "5km", "min_devices": 1},
        "flat_line": {"tolerance": 1, "fail": "6h"},
    }
    channels = {"temp": PLAIN | {"checks": checks}, "root": {"unit": "1", "derive": "sqrt(temp)"}}
    site.configure(cadence="10m", channels=channels)
    for sid in "ab":
        site.deliver(sid, rows("00:00", 12, lambda i: -1 - i), columns=["temp"])
    site.run(at="02:05")
    assert [(each.kind, each.channel) for each in alarms(site)] == [("idle", "temp"), ("blank", "root")]
    assert "`cross_sensor`" in alarms(site)[0].text

    for sid in "ab":
        site.lake.device_set("weather", sid, at=at("00:00"), position=(51, 4), calibration={"temp": [0, -1]}, **SIGNED)
    site.run()
    assert alarms(site) == []


def test_a_changed_cadence_is_told_with_the_new_one_but_lost_readings_and_jitter_are_not(site):
    chance, usual = random.Random(1), minutes("00:00", 12, every=10)
    site.configure(cadence="10m")
    site.deliver("slower", usual + minutes("02:00", 8, every=60)).deliver("faster", usual + minutes("02:00", 480))
    site.deliver(
        "lossy", [row for i, row in enumerate(minutes("00:00", 60, every=10)) if i % 6 == 0 or chance.random() < 0.5]
    )
    site.deliver("wobbly", [(f"00:{10 * i + chance.uniform(0, 2)}", 1) for i in range(60)]).run(at="10:05")
    found = alarms(site)

    assert [re.search(r"weather (\w+) .* --cadence (\w+)", each.command).groups() for each in found] == [
        ("faster", "1m"),
        ("slower", "1h"),
    ]
    assert ([paste(site, each.command) for each in found], alarms(site)) == ([0, 0], [])


def test_status_the_report_and_metrics_count_alike_beyond_those_that_are_listed(site):
    site.configure(cadence="1h").write(
        "a.csv", "time,sid,temp\n" + "".join(f"2026-03-01 00:00,s{n},1\n" for n in range(13))
    )
    site.run(at="02:05")
    shown = site.cli("status").out

    assert shown.startswith("weather: 13 things need a person")
    assert (shown.count("device retire"), site.cli("status", "--all").out.count("device retire")) == (10, 13)
    assert "3 more of this kind, at s7, s8, s9." in shown
    assert "- unchecked:" in shown and "sensorlake suggest weather" in shown
    assert 'kind="gap"} 13\n' in site.lake.metrics()
    assert '<dt>need a person</dt><dd class="bad">13</dd>' in site.lake.report("weather").read_text()


@pytest.mark.parametrize("acknowledged_at", ["01:40", "02:05"])
def test_an_acknowledged_silence_keeps_nothing_red_and_the_next_one_is_new(site, acknowledged_at):
    site.configure(cadence="10m", slo={"lag": "30m"})
    site.deliver("a", minutes("00:00", 6, every=10)).deliver("b", minutes("00:00", 6, every=10)).run(at="01:05")
    site.deliver("a", minutes("01:00", 5, every=10)).run(at=acknowledged_at)
    site.lake.acknowledge("weather", [each.id for each in alarms(site)], **SIGNED)
    site.deliver("a", minutes("01:50", 8, every=10)).run(at="03:05")

    status = site.lake.status()["weather"]
    assert (status.ok, status.service_levels["missed"], status.service_levels["n_behind"]) == (True, [], 0)
    site.deliver("b", [("03:05", 1)]).deliver("a", minutes("03:10", 5, every=10)).run(at="03:10")
    site.run(at="04:05")
    assert [(each.kind, each.sid) for each in alarms(site)] == [("lag", "b")]


def test_a_missed_objective_can_be_acknowledged_until_it_has_been_met_again(site):
    site.configure(cadence="1h", slo={"error_rate": 0, "window": "2h", "lag": "none"})
    site.deliver("a", [("00:00", 1)], "a.csv").run(at="01:05")
    site.append("a.csv", "never,a,1\n").run(at="01:10", ingest_only=True)
    site.lake.acknowledge("weather", "error_rate", **SIGNED)
    site.append("a.csv", "never,a,2\n").run(at="03:00", ingest_only=True)
    site.now = at("04:00")
    assert (alarms(site), site.lake.status()["weather"].service_levels["missed"]) == ([], [])

    site.append("a.csv", "never,a,3\n").run(at="06:00", ingest_only=True)
    assert [each.kind for each in alarms(site)] == ["error_rate"]
