import json
import shlex

import polars as pl
import pytest

from lakes import clone, compact, expire, problems
from sensorlake import SensorlakeError, UsageError
from sites import SIGNED, SIGNED_FLAGS, Site, at, minutes

ANN = {"by": "ann", "reason": "final"}
TEMP = {"unit": "degC", "checks": {"spike": {"suspect": 3, "fail": 8}}}
CHANNELS = {"temp": TEMP, "rh": {"unit": "percent"}}
NUMBERS = ("refined", "hourly", "daily")


def readings(start, n, temp=lambda i: 10 + i % 3):
    return [(time, value, 50) for time, value in minutes(start, n, temp, every=30)]


@pytest.fixture(scope="module")
def _two_days(tmp_path_factory):
    """Two devices, read every half hour for two days. Nothing came from 10:00 to 11:00 on the first."""
    site = Site(tmp_path_factory.mktemp("approvals") / "site", cadence="30m", channels=CHANNELS)
    for sid in "ab":
        site.deliver(sid, readings("00:00", 20) + readings("11:00", 74), f"{sid}.csv")
    site.run("2 00:10")
    return site


@pytest.fixture
def site(_two_days, tmp_path):
    return clone(_two_days, tmp_path / "site")


def approve(site, start="00:00", end="1 00:00", sid="a", channels="temp", **options):
    return site.lake.approve("weather", sid, channels, start=at(start), end=at(end), **ANN | options)


def reopen(site, start="00:00", end="1 00:00", sid="a", channels="temp"):
    return site.lake.reopen("weather", sid, channels, start=at(start), end=at(end), **SIGNED)


def reject(site, start, end, sid="a", channels="temp", **options):
    return site.lake.review("weather", sid, channels, start=at(start), end=at(end), reject=True, **SIGNED | options)


def statuses(site, **options):
    return site.rows("approvals", "status", **options)


def numbers(site, start="00:00", end="1 00:00", channel="temp", **options):
    scope = {"sid": "a", "channel": channel, "start": at(start), "end": at(end)} | options
    return [site.query(table, **scope).drop("cutoff", "cutoff_ts", strict=False).rows() for table in NUMBERS]


def findings(site, kind):
    return [each for each in site.lake.status()["weather"].findings if each.kind == kind]


def follow(site, offered):
    """Runs a command as it was offered, with a signature."""
    words = shlex.split(offered.replace("--by WHO --reason WHY", shlex.join(SIGNED_FLAGS)))
    done = site.cli(*words[1:])
    assert done.status == 0, done.err


def warmer(site, by=1):
    """Settings that move `temp` alone."""
    site.configure(channels=CHANNELS | {"temp": TEMP | {"source_unit": "degF" if by else "degC"}}).run()


def test_only_approved_cells_and_wholly_approved_periods_are_given(site):
    approve(site, "00:00", "1 01:30")
    approve(site, "1 01:00", "1 02:00", channels="rh")

    rows = site.query("refined", approved=True)
    assert rows["sid"].unique().to_list() == ["a"]
    assert rows.tail(3).select("ts", "temp", "temp_qc", "rh", "rh_qc").rows() == [
        (at("1 00:30"), 10, 1, None, None),
        (at("1 01:00"), 11, 1, 50, 2),
        (at("1 01:30"), None, None, 50, 2),
    ]
    assert site.rows("hourly", "window", "channel", approved=True)[-2:] == [
        (at("1 00:00"), "temp"),
        (at("1 01:00"), "rh"),
    ]
    assert site.rows("daily", "sid", "window", "channel", approved=True) == [("a", at("00:00"), "temp")]
    assert site.query("hourly", approved=True, as_of=site.commit - 2).is_empty()
    with pytest.raises(UsageError, match="goes with: refined, hourly, daily"):
        site.query("network_daily", approved=True)


def test_an_entry_that_would_move_an_approved_number_is_refused_with_a_way_forward(site):
    approve(site)
    commit = site.commit
    entries = [
        lambda: reject(site, "05:00", "06:00"),
        lambda: site.lake.device_set("weather", "a", at=at("20:00"), calibration={"temp": [1, 1]}, **SIGNED),
        lambda: site.lake.device_set("weather", "a", at=at("20:00"), cadence="10m", **SIGNED),
        lambda: site.lake.retract("weather", path="inbox/a.csv", dry_run=True, **SIGNED),
        lambda: site.lake.reread("weather", path="inbox/a.csv", timezone="+01:00", **SIGNED),
    ]
    offers = []
    for entry in entries:
        with pytest.raises(SensorlakeError, match="p0000001, approved by ann: temp of a") as refusal:
            entry()
        offers.append(str(refusal.value).splitlines()[2])
    assert site.commit == commit

    follow(site, offers[0])
    entries[0]()
    site.run()
    assert site.rows("approvals", "start", "status") == [
        (at("00:00"), "approved"),
        (at("05:00"), "reopened"),
        (at("06:00"), "approved"),
    ]
    assert problems(site) == []


def test_an_entry_that_moves_no_approved_number_goes_through(site):
    approve(site)
    reject(site, "05:00", "06:00", channels="rh")
    reject(site, "05:00", "06:00", sid="b")
    reject(site, "10:00", "11:00")
    site.lake.device_set("weather", "a", at=at("03:00"), firmware="2", calibration={"rh": [1, 1]}, **SIGNED)
    site.lake.reread("weather", path="inbox/a.csv", **SIGNED)
    site.run()
    assert statuses(site) == ["approved"]


def test_the_guard_sees_through_the_reach_of_a_check_and_through_a_derived_channel(site):
    site.configure(channels=CHANNELS | {"dry": {"unit": "percent", "derive": {"expression": "rh * 2"}}}).run()
    approve(site, channels=["temp", "dry"])
    with pytest.raises(SensorlakeError, match="dry of a, 2026-03-01T05:00:00Z"):
        reject(site, "05:00", "06:00", channels="rh")
    # The next day's first reading would make a spike of the last approved one.
    with pytest.raises(SensorlakeError, match="temp of a, 2026-03-01T23:"):
        site.lake.device_set("weather", "a", at=at("1 00:00"), calibration={"temp": [50, 1]}, **SIGNED)
    site.lake.device_set("weather", "a", at=at("1 00:30"), calibration={"temp": [50, 1]}, **SIGNED)


def test_corrections_and_visits_are_guarded_as_far_as_they_reach_and_count_as_edits(site):
    site.configure(channels=CHANNELS | {"true": {"corrects": "temp"}}, independent_approval=True)
    site.lake.visit_add("weather", "a", "temp", at=at("00:00"), reference=10, **SIGNED)
    site.lake.visit_add("weather", "a", "temp", at=at("1 12:10"), reference=11, **SIGNED)
    site.run()
    with pytest.raises(SensorlakeError, match="tester has edited that range: visit"):
        approve(site, channels="true", **SIGNED)
    approve(site, channels="true")
    for entry in (
        lambda: site.lake.correct("weather", "a", "temp", start=at("05:00"), end=at("06:00"), offset=1, **SIGNED),
        lambda: site.lake.visit_add("weather", "a", "temp", at=at("1 06:00"), reference=30, **SIGNED),
        # The second visit would go by another reading.
        lambda: reject(site, "1 12:00", "1 12:30"),
    ):
        with pytest.raises(SensorlakeError, match="p0000001, approved by ann: true of a"):
            entry()
    site.lake.visit_add("weather", "a", "temp", at=at("1 18:00"), reference=30, **SIGNED)
    site.deliver("a", [("1 12:05", 11, 50), ("1 15:05", 12, 50)], columns=CHANNELS).run()
    assert (site.rows("amendments", "status"), statuses(site)) == (["pending", "applied"], ["approved"])


def test_an_entry_that_loses_the_race_to_an_approval_is_refused(site):
    lake = site.lake
    ledger = lake._project.dataset("weather").ledger
    commit = ledger.commit

    def overtaken(*arguments):
        ledger.commit = commit
        approve(site)
        return commit(*arguments)

    ledger.commit = overtaken
    with pytest.raises(SensorlakeError, match="p0000001"):
        lake.review("weather", "a", start=at("05:00"), end=at("06:00"), reject=True, **SIGNED)


def test_a_backlog_is_held_apart_and_the_rest_of_its_file_goes_in(site):
    approve(site)
    before = numbers(site)
    text = "time,sid,temp,rh\n2026-03-01 09:00,a,10,50\n2026-03-01 10:00,a,11,50\n2026-03-01 10:00,b,11,50\n"
    result = site.write("late.csv", text).write("copy.csv", text).run(accept_late=True, **SIGNED)

    assert (result.n_new, result.n_duplicate, result.n_pending) == (2, 4, 1)
    assert "needs a `reopen`" in result.warnings[0]
    assert site.rows("raw", "sid", start=at("10:00"), end=at("11:00")) == ["b"]
    assert (numbers(site), statuses(site)) == (before, ["approved"])
    assert site.rows("amendments", "status", sid="b") == ["applied"]
    assert "approved numbers (p0000001)" in findings(site, "pending")[0].text

    # Folding the window again, for another reason, leaves each row on its side.
    site.lake.retract("weather", path="inbox/b.csv", **SIGNED)
    assert site.rows("raw", "sid", start=at("10:00"), end=at("11:00")) == ["b"]
    with pytest.raises(SensorlakeError, match="p0000001") as refusal:
        site.lake.decide("weather", all=True, accept=True, **SIGNED)
    follow(site, str(refusal.value).splitlines()[2])
    site.lake.decide("weather", all=True, accept=True, **SIGNED)
    site.run()
    assert site.rows("refined", "sid", start=at("10:00"), end=at("11:00")) == ["a", "b"]
    assert "outdated" not in statuses(site)
    assert problems(site) == []


def test_other_devices_past_the_horizon_can_be_accepted_without_the_approved_one(site):
    approve(site)
    site.write("late.csv", "time,sid,temp,rh\n2026-03-01 10:00,a,11,50\n2026-03-01 10:00,b,11,50\n").run("9 00:00")
    assert site.rows("amendments", "status") == ["pending", "pending"]

    next((site.folder / "lake").rglob("*.held.parquet")).unlink()
    site.lake.repair("weather", **SIGNED)
    follow(site, findings(site, "pending")[0].command)
    assert site.rows("raw", "sid", start=at("10:00"), end=at("11:00")) == ["b"]
    follow(site, findings(site, "pending")[0].command)
    assert site.rows("amendments", "status") == ["accepted", "rejected"]


def test_late_rows_are_held_only_if_they_would_move_an_approved_number(site):
    approve(site)
    site.deliver("a", [("10:00", None, 51), ("12:00", 12, 52), ("1 05:00", 40, 50)])
    site.deliver("a", [("1 00:00", 90, 50)]).run()
    assert site.rows("amendments", "window", "status") == [
        (at("10:00"), "applied"),
        (at("12:00"), "applied"),
        (at("1 00:00"), "pending"),
        (at("1 05:00"), "applied"),
    ]
    assert statuses(site) == ["approved"]


def test_the_next_download_neither_waits_nor_outdates_though_it_gives_the_last_reading_a_neighbour(site):
    approve(site, "1 00:00", "2 00:00")
    assert site.deliver("a", readings("2 00:00", 4)).run("2 03:00").n_pending == 0
    assert site.rows("refined", "temp_qc", sid="a", start=at("1 23:30"), end=at("2 00:00")) == [1]
    assert statuses(site) == ["approved"]


def test_an_approved_last_line_that_turns_out_unfinished_stays(site):
    site.append("a.csv", "2026-03-03 00:00:00,a,1,5").run("2 02:00")
    approve(site, "2 00:00", "2 01:00", channels="rh")
    assert site.append("a.csv", "1\n").run().n_pending == 1
    assert (site.rows("refined", "rh", start=at("2 00:00")), statuses(site)) == ([5], ["approved"])


def test_settings_outdate_only_what_they_move_until_it_moves_back_or_is_approved_again(site):
    approve(site, channels=None)
    approved = numbers(site)
    warmer(site)
    assert site.rows("approvals", "channel", "status") == [("rh", "approved"), ("temp", "outdated")]
    assert numbers(site, approved=True) == approved != numbers(site)
    assert "outdated" in site.cli("explain", "weather", "a", "temp", "--at", at("05:00").isoformat()).out
    assert site.cli("status", "--check").status

    warmer(site, 0)
    assert not findings(site, "approval")
    warmer(site)
    follow(site, findings(site, "approval")[0].command)
    assert not findings(site, "approval")
    assert numbers(site, approved=True) == numbers(site)


def test_a_neighbours_backlog_goes_through_and_outdates(site):
    loan = {"other": {"sid": "b", "channel": "temp", "tolerance": "1m"}}
    site.configure(channels=CHANNELS | {"mid": {"unit": "degC", "derive": {"expression": "other", "borrow": loan}}})
    site.run()
    approve(site, channels=["temp", "mid"])
    assert site.deliver("b", [("05:00", 11.5, 50)], columns=CHANNELS).run().n_pending == 0
    assert site.rows("approvals", "channel", "status") == [("mid", "outdated"), ("temp", "approved")]

    # What brings the approved numbers back is no offence.
    site.lake.retract("weather", site.rows("deliveries", "delivery_id")[-1], **SIGNED)
    site.run()
    assert statuses(site) == ["approved", "approved"]


def test_a_day_that_two_approvals_share_is_made_of_the_readings_that_each_approved(site):
    approve(site, "00:00", "12:30")
    morning = site.rows("refined", "temp", approved=True)
    warmer(site)
    approve(site, "12:30", "1 00:00")
    values = morning + site.rows("refined", "temp", sid="a", start=at("12:30"), end=at("1 00:00"))

    assert site.rows("refined", "temp", approved=True) == values
    assert site.rows("daily", "n", "mean", approved=True) == [(46, pytest.approx(sum(values) / 46))]
    assert site.window("12:00", "hourly", approved=True).mean == pytest.approx(sum(values[22:24]) / 2)
    resampled = site.lake.resample("weather", "1d", approved=True)
    assert resampled.drop("cutoff_ts").equals(site.query("daily", approved=True).drop("cutoff_ts"))
    reopen(site, "03:00", "03:10")
    assert site.lake.resample("weather", "6h", approved=True)["n", "mean"].rows() == [
        (len(part), pytest.approx(sum(part) / len(part))) for part in (values[12:22], values[22:34], values[34:])
    ]
    assert site.query("daily", approved=True).is_empty()
    assert site.query("hourly", approved=True).height == 22


def test_approvals_follow_a_rename_and_keep_their_unit(site):
    approve(site)
    approved = numbers(site)
    site.configure(channels={"air": TEMP | {"was": ["temp"]}, "rh": CHANNELS["rh"]}).run()
    assert site.rows("approvals", "channel", "status") == [("air", "approved")]
    assert numbers(site, channel="air", approved=True)[0] == approved[0]
    with pytest.raises(SensorlakeError, match="air of a"):
        reject(site, "05:00", "06:00", channels="air")

    site.configure(channels={"air": TEMP | {"was": ["temp"], "unit": "K", "source_unit": "degC"}}).run()
    file = site.lake.export("weather", "daily", "csv", approved=True)
    assert pl.read_csv(file).select("channel", "max", "unit").rows() == [("air", 12, "degC")]
    approve(site, "1 00:00", "2 00:00", channels="air")
    with pytest.raises(UsageError, match="in degC and others in K"):
        site.query("daily", approved=True)


@pytest.mark.parametrize("layout", ["packed", "per_device"])
def test_retention_keeps_what_is_approved_and_no_more(tmp_path, layout):
    keep = dict.fromkeys(("staging", "lake_raw", "lake_refined", "lake_feature", "history"), "1d")
    site = Site(tmp_path, cadence="30m", channels=CHANNELS, layout=layout, retention=keep, grace="0s")
    site.deliver("a", readings("00:00", 96)).deliver("b", readings("00:00", 96)).run("2 00:10")
    approve(site)
    approved = numbers(site)
    warmer(site)
    site.run("5 00:00")
    compact(site)
    for time in ("5 01:00", "5 02:00"):
        expire(site, time, trust_clock=True)

    assert site.query("refined").is_empty()
    assert numbers(site, approved=True) == approved
    assert site.lake.resample("weather", "1d", approved=True)["n", "mean"].rows() == [(48, 11)]
    kept = sorted(path.name.split(".")[1] for path in (site.folder / "lake").glob("lake_*/**/*.parquet"))
    assert kept == ["daily", "hourly", "refined"]
    assert problems(site) == []

    (reopening,) = reopen(site).ids
    expire(site, "5 03:00", trust_clock=True)
    with pytest.raises(SensorlakeError, match="retention has removed"):
        site.lake.approval_void("weather", reopening, **SIGNED)


def test_a_void_brings_back_what_lay_below_as_outdated_if_it_was_edited_meanwhile(site):
    (first,) = approve(site).ids
    (reopening,) = reopen(site).ids
    reject(site, "05:00", "06:00")
    site.run()
    site.lake.approval_void("weather", reopening, **SIGNED)
    assert statuses(site) == ["outdated"]
    site.lake.approval_void("weather", first, **SIGNED)
    assert (statuses(site), statuses(site, as_of=site.commit - 1)) == ([], ["outdated"])
    assert site.rows("approval_events", "action", "voided_by")[:2] == [("approve", "p0000004"), ("reopen", "p0000003")]
    with pytest.raises(UsageError, match="voided already"):
        site.lake.approval_void("weather", first, **SIGNED)


def test_only_a_finished_range_can_be_approved_and_doubts_are_shown_first(site):
    with pytest.raises(SensorlakeError, match="from 2026-03-03T00:00:00Z on are still open"):
        approve(site, end="3 00:00")
    with pytest.raises(UsageError, match="no device `c`"):
        approve(site, sid="c")
    site.deliver("a", [("05:00", 40, 50)]).run()
    site.deliver("a", [("10:00", 11, 50)], "late.csv").run("9 00:00")
    with pytest.raises(SensorlakeError, match=r"(?s)late\.csv.*temp of a.*spike.*--allow-pending --allow-flagged"):
        approve(site)
    approve(site, sid="b")
    approve(site, "11:00", "1 00:00")

    reject(site, "04:00", "06:00")
    with pytest.raises(SensorlakeError, match="stale period"):
        approve(site)
    site.run()
    assert "late.csv" in "".join(approve(site, allow_pending=True).notes)
    assert site.rows("approval_events", "n_pending", "n_flagged", sid="a") == [(0, 0), (1, 0)]


def test_a_setting_demands_an_approver_who_made_none_of_the_edits(site):
    site.configure(independent_approval=True)
    reject(site, "05:00", "06:00", by="Ann")
    site.lake.device_set("weather", "b", at=at("1 00:00"), calibration={"temp": [0.1, 1]}, **ANN)
    site.run()
    with pytest.raises(SensorlakeError, match="ann has edited that range: a review of a"):
        approve(site)
    with pytest.raises(SensorlakeError, match="the state of b"):
        approve(site, "1 12:00", "2 00:00", sid="b")
    approve(site, channels="rh")
    approve(site, sid="b")
    approve(site, by="bob")


def test_a_release_of_approved_data_follows_only_its_approvals(site):
    approve(site)
    approved = site.query("refined", approved=True)
    warmer(site)
    made = site.lake.create_release("weather", "v1", approved=True, **SIGNED)
    assert (made["rows"]["daily"], made["end"], made["approvals"]) == (1, "2026-03-02T00:00:00Z", ["p0000001"])
    assert pl.read_parquet(f"{made['uri'].removeprefix('file://')}/refined").equals(approved)
    approve(site, "1 00:00", "2 00:00")
    assert not findings(site, "release")

    reopen(site, "05:00", "06:00")
    assert findings(site, "release")
    site.configure(retention={"history": "1h"}, grace="0s")
    reopen(site)
    for time in ("2 03:00", "2 04:00"):
        expire(site, time, trust_clock=True)
    assert site.query("refined", approved=True, as_of="v1").equals(approved)


def test_the_commands_take_all_devices_local_days_tables_and_dry_runs(site):
    site.configure(day_timezone="+05:30").run()
    commit, days = site.commit, ("--from", "2026-03-01", "--to", "2026-03-03")
    said = site.cli("approve", "weather", "--all", "temp", *days, "--dry-run", *SIGNED_FLAGS).out
    assert "Would approve temp of a, b from 2026-02-28T18:30:00Z up to 2026-03-02T18:30:00Z" in said
    assert site.commit == commit

    (sheet := site.folder / "final.csv").write_text('sid,channel,from,to,by\n*,"temp, rh",2026-03-01,2026-03-03,ann\n')
    assert "p0000001" in site.cli("approve", "weather", "--file", sheet).out
    assert site.query("daily", approved=True).equals(site.query("daily"))
    assert "p0000002" in site.cli("reopen", "weather", "--file", sheet).out
    for verb in ("approve", "reopen"):
        assert "on record already" in site.cli(verb, "weather", "--file", sheet).out
    assert "Nothing is approved" in site.cli("query", "weather", "daily", "--approved").err
    assert "p0000001" in site.cli("reopen", "weather", "--void", "p0000002", *SIGNED_FLAGS).err
    assert set(statuses(site)) == {"approved"}


def test_explain_credits_a_change_of_the_settings_only_to_who_signed_it(site):
    def explained(offset, **signature):
        correction = {"offset": offset, "by": "ann", "reason": "bath"}
        site.configure(channels=CHANNELS | {"true": {"corrects": "temp", "corrections": [correction]}}).run(**signature)
        said = site.cli("explain", "weather", "a", "true", "--at", at("05:00").isoformat()).out
        trace = site.lake.explain("weather", "a", "true", at=at("05:00"))
        return next(line for line in said.splitlines() if "offset" in line), json.dumps(
            trace["computed_from"]["corrections"]
        )

    assert "by ann: bath (as the settings say; unsigned" in explained(0.1)[0]
    said, traced = explained(5)
    assert "nobody signed" in said
    assert "ann" not in said + traced
    assert "by bob: a second bath" in explained(0.2, by="bob", reason="a second bath")[0]
