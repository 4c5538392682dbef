"""Corrections and field visits, held to a plain model."""

import random
from datetime import timedelta

import polars as pl
import pytest

from sensorlake import SettingsError, UsageError
from sites import SIGNED, SIGNED_FLAGS, Site, at, minutes

CHANNELS = {"temp": {"unit": "degC"}, "fixed": {"corrects": "temp"}}
READINGS = minutes("00:00", 48, lambda i: 10 + i / 4, every=10)


def stream(folder, readings=READINGS, channels=CHANNELS):
    site = Site(folder, cadence="10m", channels=channels)
    site.deliver("a", readings, columns=["temp"]).run(at="09:00")
    return site


@pytest.fixture
def site(tmp_path):
    return stream(tmp_path)


def visit(site, time, reference, channel="temp", sid="a", **more):
    more |= {"until": at(more["until"])} if "until" in more else {}
    return site.lake.visit_add("weather", sid, channel, at=at(time), reference=reference, **more, **SIGNED)


def modelled(readings, visits, swaps=()):
    """The corrected values. A visit is (time, reference, found or None, reset)."""

    def instrument(time):
        return sum(at(swap) <= time for swap in swaps)

    def error(time, reference, found):
        earlier = [value for ts, value in readings if ts <= time and instrument(ts) == instrument(time)]
        return reference - (earlier[-1] if found is None else found)

    knots = sorted((at(time), error(at(time), reference, found), reset) for time, reference, found, reset in visits)
    values = []
    for ts, value in readings:
        own = [knot for knot in knots if instrument(knot[0]) == instrument(ts)]
        before, after = [knot for knot in own if knot[0] <= ts], [knot for knot in own if knot[0] > ts]
        added = 0 if not before or before[-1][2] else before[-1][1]
        if before and after:
            added += (after[0][1] - added) * ((ts - before[-1][0]) / (after[0][0] - before[-1][0]))
        values.append(value + added)
    return pytest.approx(values, abs=1e-9)


def causes(site, since):
    return set(site.lake.diff("weather", "hourly", since=since)["cause"])


def test_a_recorded_correction_means_what_one_in_the_settings_does_and_they_add_up(tmp_path):
    span = {"from": "2026-03-01T01:00Z", "to": "2026-03-01T03:00Z"}
    written = [{"offset": 1, **SIGNED}, {"drift": [0.1, 0.7], **span, **SIGNED}, {"offset": -0.3, **span, **SIGNED}]
    by_file = stream(tmp_path / "f", channels=CHANNELS | {"fixed": {"corrects": "temp", "corrections": written}})
    site = stream(tmp_path / "l", channels=CHANNELS | {"fixed": {"corrects": "temp", "corrections": written[:1]}})
    before, flags = site.commit, ("correct", "weather", "a", "temp", "--from", span["from"], "--to", span["to"])

    assert "c0000001" in site.cli(*flags, "--drift", "0.1,0.7", *SIGNED_FLAGS).out
    assert "c0000002 overlaps c0000001" in site.cli(*flags, "--offset", "-0.3", *SIGNED_FLAGS).err
    assert site.run().recomputed["refined"] == 2
    assert site.rows("refined", "temp", "fixed") == by_file.rows("refined", "temp", "fixed")
    assert site.rows("refined", "fixed")[12] == pytest.approx(13 + 1 + 0.4 - 0.3)
    assert causes(site, before) == {"correction"}
    told = site.cli("explain", "weather", "a", "fixed", "--at", "2026-03-01T02:00Z").out
    assert "c0000001: drift 0.1,0.7 from 2026-03-01T01:00:00Z to 2026-03-01T03:00:00Z, by tester: a test" in told

    assert site.cli("correct", "weather", "--void", "c1", "--void", "c2", *SIGNED_FLAGS).status == 0
    site.run()
    assert site.rows("refined", "fixed") == site.rows("refined", "fixed", as_of=before)
    assert site.rows("corrections", "voided_by") == ["tester", "tester"]
    with pytest.raises(UsageError, match="c0000001 was voided already"):
        site.lake.correct_void("weather", "c1", **SIGNED)


def test_a_visit_moves_the_stretch_between_its_neighbours_and_no_other(site):
    visits = [
        ("01:05", 12, None, False),
        ("02:25", 14, 13.2, True),
        ("04:35", 16, None, False),
        ("06:05", 20, 19, False),
    ]
    for time, reference, found, reset in visits:
        visit(site, time, reference, found=found, reset=reset)
    site.run()
    assert site.rows("refined", "fixed") == modelled(READINGS, visits)
    assert site.rows("refined", "temp") == [value for _, value in READINGS]

    before = site.commit
    visit(site, "03:15", 15.5)
    assert set(site.query("stale").filter(table="refined")["window"]) == {at("02:00"), at("03:00"), at("04:00")}
    site.run()
    assert site.rows("refined", "fixed") == modelled(READINGS, [*visits, ("03:15", 15.5, None, False)])
    assert causes(site, before) == {"visit"}
    told = site.cli("explain", "weather", "a", "fixed", "--at", "2026-03-01T03:30Z", "--table", "refined").out
    assert "found 14.75 (the reading of 2026-03-01T03:10:00Z), error 0.75" in told
    assert [name for name in ("v0000002", "v0000003", "v0000005") if name in told] == ["v0000003", "v0000005"]

    site.lake.visit_void("weather", "v0000005", **SIGNED)
    site.run()
    assert site.rows("refined", "fixed") == modelled(READINGS, visits)
    assert site.run().commit == site.run().since
    assert site.cli("verify", "--reproduce").status == 0


def test_a_visit_follows_the_reading_that_a_backlog_brings_or_a_review_rejects(tmp_path):
    site, visits = stream(tmp_path, READINGS[:18]), [("00:35", 11, None, False), ("04:05", 17, None, False)]
    visit(site, "00:35", 11)
    assert "goes by an old reading, of 2026-03-01T02:50:00Z" in visit(site, "04:05", 17).notes[0]
    site.run()
    assert site.rows("refined", "fixed") == modelled(READINGS[:18], visits)
    assert "old reading" in site.cli("status").out

    site.deliver("a", READINGS[18:], columns=["temp"]).run()
    assert site.rows("refined", "fixed") == modelled(READINGS, visits)
    assert "old reading" not in site.cli("status").out

    site.lake.review("weather", "a", "temp", start=at("03:55"), end=at("04:05"), reject=True, **SIGNED)
    site.run()
    assert site.rows("visits", "found_ts", "found")[1] == READINGS[23]
    assert site.rows("refined", "fixed") == modelled(READINGS, [visits[0], ("04:05", 17, READINGS[23][1], False)])


def test_nothing_is_carried_across_a_change_of_instrument(site):
    visits = [("00:35", 12, None, False), ("05:35", 17, None, False)]
    for time, reference, *_ in visits:
        visit(site, time, reference)
    site.run()
    swap = site.lake.device_set("weather", "a", at=at("03:00"), serial="B", **SIGNED)
    site.run()
    assert site.rows("refined", "fixed") == modelled(READINGS, visits, ["03:00"])

    site.lake.device_void("weather", swap.ids[0], **SIGNED)
    site.run()
    assert site.rows("refined", "fixed") == modelled(READINGS, visits)


def test_the_reading_at_a_cleaning_is_the_reference_and_those_until_its_end_are_rejected_in_the_copy(site):
    visit(site, "01:00", 12, reset=True)
    visit(site, "03:05", 15, found=15, until="03:30")
    site.run()
    assert site.rows("refined", "fixed")[5:8] == [11.25, 12, 11.75]
    assert site.query("refined").filter(fixed_qc=4)["ts"].to_list() == [at("03:10"), at("03:20")]
    assert 4 not in site.rows("refined", "temp_qc")

    site.lake.visit_void("weather", "v2", **SIGNED)
    site.run()
    assert 4 not in site.rows("refined", "fixed_qc")


def test_the_order_of_readings_and_visits_changes_no_bit(tmp_path):
    channels = CHANNELS | {"twice": {"unit": "1", "derive": "fixed * 2"}, "last": {"corrects": "twice"}}
    visits = [("00:45", 11.3, "temp"), ("03:25", 15.9, "temp"), ("06:15", 19.1, "temp"), ("02:05", 27.7, "twice")]
    clean, mixed = stream(tmp_path / "c", channels=channels), Site(tmp_path / "m", cadence="10m", channels=channels)
    for each in visits:
        visit(clean, *each)
    clean.run()

    steps = [lambda each=each: visit(mixed, *each) for each in visits]
    steps += [lambda n=n: mixed.deliver("a", READINGS[n::3], columns=["temp"]) for n in range(3)]
    for step in random.Random(2).sample(steps, len(steps)):
        step()
        mixed.run(at="09:00")
    assert mixed.query("refined").equals(clean.query("refined"))
    assert clean.rows("visits", "found")[-1] == 2 * clean.rows("refined", "fixed")[12]


def test_a_direction_is_corrected_the_shorter_way_round(tmp_path):
    channels = CHANNELS | {"temp": {"unit": "degree", "kind": "direction"}}
    site = stream(tmp_path, minutes("00:00", 7, 355, every=10), channels)
    visit(site, "00:00", 355)
    visit(site, "01:00", 7)
    site.run()
    assert site.rows("refined", "fixed") == pytest.approx([355, 357, 359, 1, 3, 5, 7])


def test_a_correction_outlasts_the_reading_that_it_came_from(site):
    visit(site, "01:05", 12.5)
    site.configure(retention={"lake_raw": "1d"}).deliver("a", minutes("3 00:00", 1, 5), columns=["temp"]).run("3 02:00")
    assert site.cli("expire", "--grace", "0s", "--trust-clock").status == 0
    site.configure(max_gap="1h").deliver("a", minutes("3 02:00", 1, 6), columns=["temp"]).run("3 04:00")
    assert site.rows("raw", "temp") == [5, 6]
    assert site.rows("refined", "fixed")[-2:] == [6, 7]


def test_records_follow_a_rename_keep_their_unit_and_are_masked(site):
    visit(site, "01:05", 12.625)
    site.lake.correct("weather", "a", "temp", start=at("01:00"), end=at("02:00"), offset=0.375, **SIGNED)
    site.run()
    before = site.rows("refined", "fixed")

    site.configure(
        channels={"water": {"unit": "degC", "was": "temp", "pii": True}, "fixed": {"corrects": "water"}}
    ).run()
    assert site.rows("refined", "fixed", unmask=True) == before
    assert site.rows("visits", "channel", "reference", "found", "error") == [("water", None, None, None)]
    assert site.rows("corrections", "channel", "offset") == [("water", None)]
    assert site.rows("visits", "error", unmask=True) == [1.125]
    told = site.cli("explain", "weather", "a", "fixed", "--at", "2026-03-01T01:00Z", "--format", "json").out
    assert "v0000001" in told
    assert not any(number in told for number in ("12.625", "1.125", "0.375", "11.5"))

    site.dataset["channels"]["water"] |= {"unit": "degF", "source_unit": "degC"}
    with pytest.raises(SettingsError, match="has corrections and visits in degC, which would be taken for degF"):
        site.configure().run()


def test_a_sheet_is_recorded_once_and_goes_into_exports_and_releases(site):
    sheet = site.folder / "visits.csv"
    sheet.write_text(
        "Site;Channel;Date;Time;Reference (°C);Found;Reset;Until;Weather\n"
        "a;temp;2026-03-01;02:05;12,5;;x;;rain\n"
        "a;temp;2026-03-01;05:05;17,25;16,5;no;05:30;\n",
        encoding="utf-8",
    )
    command = ("visit", "import", "weather", sheet, "--timezone", "Europe/Brussels")
    assert "Recorded 2 visits" in site.cli(*command).out
    assert "no visit that isn't on record" in site.cli(*command).out
    table = pl.DataFrame({"sid": "a", "channel": "temp", "from": at("07:00"), "to": at("08:00"), "drift": [0.6]})
    assert [site.lake.correct_import("weather", table).n_entries for _ in range(2)] == [1, 0]
    site.run()
    visits = [("01:05", 12.5, None, True), ("04:05", 17.25, 16.5, False)]
    assert site.rows("refined", "fixed")[:42] == modelled(READINGS[:42], visits)
    assert site.rows("visits", "until") == [None, at("04:30")]

    for name in ("visits.xlsx", "corrections.csv"):
        assert site.cli("export", "weather", name.split(".")[0], "-o", site.folder / name).status == 0
    assert site.lake.correct_import("weather", site.folder / "corrections.csv").n_entries == 0
    assert site.cli("release", "create", "weather", "r1", "--from", "2026-03-01T02:00Z", *SIGNED_FLAGS).status == 0
    (released,) = site.folder.glob("lake/releases/**/visits.parquet")
    assert pl.read_parquet(released)["error"].to_list() == [1, 0.75]

    sheet.write_text("sid,channel,at,reference (degF)\na,temp,2026-03-01T06:00Z,60\n")
    assert "is in degF" in site.cli(*command).err


@pytest.mark.parametrize(
    "command",
    [
        "visit add weather a temp --at 2026-03-01T06:05Z --reference 30",
        "correct weather a temp --from 2026-03-01T01:00Z --to 2026-03-01T02:00Z --offset 1",
        "review weather a --from 2026-03-01T01:00Z --to 2026-03-01T01:30Z --reject",
        "device set weather a --at 2026-03-01T07:00Z --calibration temp=1,1",
    ],
)
def test_a_dry_run_shows_what_would_move_and_writes_nothing(site, command):
    files = sorted(site.folder.rglob("*"))
    told = site.cli(*command.split(), "--dry-run", *SIGNED_FLAGS).out
    assert "A dry run; nothing was written" in told
    assert "published numbers would move" in told
    assert sorted(site.folder.rglob("*")) == files


def test_a_missing_copy_is_offered_and_added_with_the_comments_kept(tmp_path):
    site = stream(tmp_path, channels={"temp": {"unit": "degC"}, "twice": {"unit": "1", "derive": "temp * 2"}})
    path = site.folder / "sensorlake.yaml"
    path.write_text(text := f"# our stream\n{path.read_text()}")
    command = ("visit", "add", "weather", "a", "temp", "--at", "2026-03-01T01:05Z", "--reference", "12", *SIGNED_FLAGS)

    assert "      temp_corrected: {corrects: temp}\n" in site.cli(*command).err
    assert "would move" in site.cli(*command, "--add-channel", "--dry-run").out
    assert path.read_text() == text
    assert "`twice` is computed from `temp`, and so isn't corrected" in site.cli(*command, "--add-channel").err
    assert path.read_text() == f"{text}      temp_corrected: {{corrects: temp}}\n"
    site.run()
    assert site.rows("refined", "temp_corrected") == modelled(READINGS, [("01:05", 12, None, False)])


def test_an_entry_that_cannot_be_right_is_refused(site):
    visit(site, "01:00", 12)
    span = {"start": at("01:00"), "end": at("01:00") + timedelta(1)}
    for act, message in [
        (lambda: visit(site, "01:00", 13), "another visit at 2026-03-01T01:00:00Z: v0000001"),
        (lambda: visit(site, "02:00", 13, "fixed"), "Name the channel that is off: `temp`"),
        (lambda: visit(site, "02:00", 13, "tmp"), "There is no channel `tmp`"),
        (lambda: visit(site, "02:00", float("nan")), "--reference"),
        (lambda: visit(site, "02:00", 13, until="01:30"), "would end before it begins"),
        (lambda: site.lake.correct("weather", "a", "temp", **span, **SIGNED), "exactly one"),
        (lambda: site.lake.correct("weather", "a", "temp", drift="1,2,3", **span, **SIGNED), "--drift: give what"),
        (lambda: site.lake.visit_void("weather", ["v1", "v2"], **SIGNED), "v0000002 is no visit"),
    ]:
        with pytest.raises(UsageError, match=message):
            act()
    assert site.rows("visits", "voided_by") == [None]
