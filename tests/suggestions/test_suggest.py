"""`run`, `suggest --write`, `run`, on series whose faults are known because we put them there."""

import json
import shlex

import numpy as np
import pytest

from sensorlake import UsageError
from sensorlake.ledger.dataset import Dataset
from sensorlake.suggestions import history
from sites import SIGNED, Site, at, minutes

N = 1200
WAVE = np.sin(np.arange(N) * 2 * np.pi / 300)


def living(seed=0, noise=0.05):
    return 15 + 5 * WAVE + np.random.default_rng(seed).normal(0, noise, N)


def deliver(site, sid, *columns):
    rows = zip(minutes("00:00", N), *(np.round(each, 2).tolist() for each in columns), strict=True)
    return site.deliver(sid, [(time, *values) for (time, _), *values in rows])


def applied(site):
    """What is suggested for each channel, once it is in force."""
    site.run(at="20:05")
    lake = site.lake
    found = lake.suggest("weather", write=True)
    lake.run()
    return {each.channel: each for each in found.channels}


def options(found):
    return {check.name: check.options for check in found.checks}


def flagged(site, sid="a", channel="temp"):
    return {i for i, code in enumerate(site.rows("refined", f"{channel}_qc", sid=sid)) if code in {3, 4}}


def test_faults_in_the_history_are_flagged_and_not_learned_and_the_counts_are_those_of_the_run(site):
    values = living()
    values[100:400] = values[100]
    values[500:540] += 4
    values[[600, 700, 800]] = 7999
    values[1000:] -= 6
    found = applied(deliver(site, "a", values))["temp"]

    # The step out of a faulty stretch is a jump too.
    assert flagged(site) - {400, 540} == {*range(100, 400), *range(500, 540), 600, 700, 800, 1000}
    assert options(found)["range"]["suspect"][1] < 100
    assert found.n_flagged == len(flagged(site))
    for check in found.checks:
        assert check.n_readings == sum(code in {3, 4} for code in site.rows("refined", f"temp_qc_{check.name}"))
    assert [(check.n_readings, check.n_stretches) for check in found.checks[:2]] == [(300, 1), (43, 4)]


def test_each_kind_of_channel_is_treated_as_what_it_is(site):
    random = np.random.default_rng(1)
    rain = np.where(WAVE > 0.8, random.integers(0, 5, N) * 0.2, 0)
    columns = {
        "rain": ({"kind": "total"}, np.where(np.arange(N) == 900, -5, rain)),
        "count": ({"kind": "counter"}, rain.reshape(4, -1).cumsum(axis=1).ravel() + 500 * (np.arange(N) == 500)),
        "vane": (
            {"kind": "direction", "unit": "degree"},
            np.where(np.arange(N) == 7, 990, random.normal(0, 20, N) % 360),
        ),
        "sun": ({}, (100 * (living() - 15)).clip(0)),
        "pump": ({}, 5 * (np.arange(N) // 20 % 3 == 0) + random.normal(0, 0.03, N)),
        "door": ({}, 1.0 * (WAVE > 0)),
        "dead": ({}, 0 * WAVE),
        "word": ({"kind": "text"}, WAVE),
    }
    site.configure(channels={name: {"unit": "1"} | more for name, (more, _) in columns.items()})
    found = applied(deliver(site, "a", *(values for _, values in columns.values())))

    assert {name: flagged(site, channel=name) for name in columns} == {name: set() for name in columns} | {
        "rain": {900},
        "count": {500},
        "vane": {7},
    }
    assert options(found["sun"])["stuck"]["rests_at"] == options(found["rain"])["stuck"]["rests_at"] == [0]
    assert list(options(found["count"])) == ["rate_of_change"]
    assert list(options(found["vane"])) == ["range", "stuck"]
    assert [name for name, each in found.items() if each.notes and not each.checks] == ["door", "dead", "word"]


@pytest.mark.parametrize("has_positions", [False, True])
def test_neighbours_find_a_smooth_departure_whatever_height_each_stands_at(site, has_positions):
    bump = 3 * np.exp(-(((np.arange(N) - 600) / 25) ** 2))
    for n in range(8):
        deliver(site, f"s{n}", living(n) - 2 * n + bump * (n == 3))
        if has_positions:
            site.lake.device_set("weather", f"s{n}", at=at("00:00"), position=(51 + n / 100, 4), **SIGNED)
    check = options(applied(site)["temp"])["cross_sensor"]

    assert ("radius" in check) == has_positions
    assert check["offsets"]["s0"] - check["offsets"]["s7"] == pytest.approx(14, abs=0.1)
    assert set(range(570, 630)) <= flagged(site, "s3") <= set(range(540, 660))
    assert not any(flagged(site, f"s{n}") for n in range(8) if n != 3)


def test_a_noisier_device_gets_limits_of_its_own(site):
    for sid, noise in {"a": 0.05, "b": 0.05, "c": 1}.items():
        deliver(site, sid, living(ord(sid), noise) + 2 * (np.arange(N) == 300))
    found = applied(site)["temp"]

    assert [each["sid"] for each in options(found)["offset"]["overrides"]] == [["c"]]
    assert (flagged(site, "a"), flagged(site, "c")) == ({300}, set())


@pytest.mark.parametrize(("verdict", "size", "before", "after"), [("accept", 1.5, 4, 0), ("reject", 0.6, 0, 4)])
def test_reviews_move_the_limits_for_readings_that_nobody_reviewed(site, verdict, size, before, after):
    spikes, values = [75, 225, 375, 525], living(noise=0.01)
    values[spikes] += size * 0.8
    applied(deliver(site, "a", values))
    assert len(flagged(site)) == before

    for i in spikes[:2]:
        site.lake.review("weather", "a", start=at(f"0:{i}"), end=at(f"0:{i + 1}"), **{verdict: True}, **SIGNED)
    assert "updated" in {check.status for check in applied(site)["temp"].checks}
    assert flagged(site) == set(spikes[:after])


def test_writing_keeps_what_a_person_set_or_has_edited_and_twice_is_once(site):
    site.configure(channels={"temp": {"unit": "degC", "checks": {"range": {"fail": [0, 30]}}}})
    deliver(site, "a", living()).run(at="20:05")
    path = site.folder / "sensorlake.yaml"
    path.write_text(mine := f"# mine\n{path.read_text()}")
    assert "Add --write to put 4 checks" in site.cli("suggest", "weather").out
    assert path.read_text() == mine

    assert "Wrote 4 checks" in site.cli("suggest", "weather", "--write").out
    assert path.read_text().startswith(mine)
    path.write_text(edited := path.read_text().replace("longest: 15h", "longest: 2h"))
    site.run()
    said = json.loads(site.cli("suggest", "weather", "--write", "--format", "json").out)
    statuses = {check["name"]: check["status"] for check in said["channels"][0]["checks"]}
    assert statuses == {"stuck": "same", "offset": "kept", "jump": "same", "jump_after_hold": "same", "range": "kept"}
    assert (said["written"], path.read_text()) == (False, edited)


def test_a_lasting_level_is_left_to_a_person_and_the_offered_command_settles_it(site):
    site.configure(cadence="1h", end="2026-03-14T00:00:00Z")
    for sid in ("-1", "b", "c"):
        values = living(len(sid))[:300] + 500 * (sid == "-1") * (np.abs(np.arange(300) - 150) < 26)
        site.deliver(sid, minutes("00:00", 300, values.round(2).tolist().__getitem__, every=60))
    site.run(at="14 00:00")
    (found,) = site.lake.suggest("weather").channels
    assert options(found)["range"]["suspect"][1] == np.inf

    command = found.notes[0].splitlines()[1].replace("WHO", "ann").replace("WHY", "dry")
    assert site.cli(*shlex.split(command)[1:]).status == 0
    (found,) = site.lake.suggest("weather").channels
    assert (options(found)["range"]["suspect"][1] < 100, found.checks[-1].n_readings) == (True, 51)


def test_personal_data_is_passed_over_unless_it_is_unmasked(site):
    site.configure(channels={"temp": {"unit": "degC", "pii": True}, "twice": {"unit": "1", "derive": "2 * temp"}})
    site.deliver("a", minutes("00:00", 300, living().round(2).tolist().__getitem__), columns=["temp"]).run(at="06:00")

    found = site.lake.suggest("weather", channel=["temp", "twice"], write=True)
    assert ([each.checks for each in found.channels], found.written) == ([[], []], False)
    assert [bool(each.checks) for each in site.lake.suggest("weather", unmask=True).channels] == [True, False]


def test_a_long_history_is_sampled_and_says_so_and_a_range_of_time_narrows_it(site, monkeypatch):
    site.configure(cadence="30s")
    for sid in "abcd":
        deliver(site, sid, living(ord(sid)))
    with pytest.raises(UsageError, match="`sensorlake run` first"):
        site.lake.suggest("weather")
    site.run(at="20:05")
    assert site.lake.suggest("weather", start=at("02:00"), end=at("04:30")).n_rows == 4 * 150

    monkeypatch.setattr(history, "_ENOUGH", 2000)
    found = site.lake.suggest("weather")
    assert (found.n_rows, found.n_stored, found.n_devices) == (1920, 4 * N, 4)
    assert "a sample of the 4,800 stored" in site.cli("suggest", "weather").out

    monkeypatch.setattr(Dataset, "rows_per_batch", 500)
    found = site.lake.suggest("weather")
    assert (found.n_rows, found.n_devices) == (480, 2)


def test_a_channel_whose_unit_has_changed_waits_for_a_run(tmp_path):
    site = deliver(Site(tmp_path), "a", living())
    site.run(at="20:05")
    site.configure(channels={"temp": {"unit": "K", "source_unit": "degC"}, "new": {"unit": "1"}})

    for named in (None, ["temp", "new"]):
        found = site.lake.suggest("weather", channel=named).channels
        assert [(each.checks, "changed since the last run" in each.notes[0]) for each in found] == [([], True)] * 2
