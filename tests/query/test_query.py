import json

import polars as pl
import pytest

from sites import at, minutes

LEADING = {
    "raw": "sid ts temp",
    "versions": "sid ts delivery_id line received_ts temp",
    "refined": "sid ts ts_device state_id temp temp_qc_review temp_qc",
    "hourly": "sid window channel mean min max std sum n n_expected n_suspect n_failed completeness cutoff cutoff_ts",
    "daily": "sid window channel mean min max std sum n n_expected n_suspect n_failed completeness cutoff",
    "network_hourly": "window channel mean n_devices n_devices_expected completeness cutoff",
    "network_daily": "window channel mean n_devices n_devices_expected completeness cutoff",
    "windows": "window n_original n_records n_rejected n_devices n_absent n_amendments n_backlog_delivered closed_ts",
    "gaps": "sid start end status",
    "amendments": "window amendment_id delivery_id arrival_window n_new n_revised status decided_by reason",
    "deliveries": "received_ts delivery_id path status n_rows n_new n_revised n_duplicate n_rejected "
    "unmapped_columns error",
    "rejected": "delivery_id line audit_error_code reason text",
    "device_states": "sid valid_from valid_to state_id event_id serial firmware lat lon recorded_ts by reason",
    "reviews": "sid channel start end verdict by reason recorded_ts",
    "stale": "table window cause",
    "objects": "zone uri hash_sha256 n_records size_bytes t0 t1",
    "commits": "commit ts kind by",
}


def test_every_table_has_its_promised_columns_even_before_the_first_run(site):
    for table, columns in LEADING.items():
        assert site.query(table).columns[: len(columns.split())] == columns.split(), table
    assert not (site.folder / "lake").exists()


def test_times_print_with_z_floats_read_back_exactly_and_a_missing_value_is_empty(site, tmp_path):
    site.deliver("a", [("09:00", 0.1 + 0.2), ("09:01", None)]).run(at="09:30")

    text = "sid,ts,temp\na,2026-03-01T09:00:00Z,0.30000000000000004\na,2026-03-01T09:01:00Z,\n"
    assert site.cli("query", "weather", "raw", "--format", "csv").out == text
    assert json.loads(site.cli("query", "weather", "raw", "--format", "json").out)[0]["temp"] == 0.1 + 0.2
    assert site.cli("query", "weather", "raw").out.splitlines()[1].split() == text.splitlines()[1].split(",")
    site.cli("query", "weather", "raw", "-o", tmp_path / "raw.parquet")
    assert pl.read_parquet(tmp_path / "raw.parquet").equals(site.query("raw"))


def test_a_dash_is_standard_output_and_the_folder_of_a_file_is_made(site, tmp_path):
    site.deliver("a", [("09:00", 1.5)]).run(at="09:30")
    text = "sid,ts,temp\na,2026-03-01T09:00:00Z,1.5\n"

    assert site.cli("query", "weather", "raw", "--format", "csv", "-o", "-").out == text
    assert "Wrote 1 row to" in site.cli("query", "weather", "raw", "-o", tmp_path / "new" / "raw.csv").err
    assert (tmp_path / "new" / "raw.csv").read_text() == text


def test_a_sid_that_narrows_nothing_is_pointed_out_and_any_year_may_bound_a_range(site):
    site.deliver("mast-1", [("09:00", 1.5)]).run(at="10:30")
    misspelt, unnarrowed = (site.cli("query", "weather", table, "--sid", "mast1") for table in ("raw", "windows"))

    assert (misspelt.status, misspelt.err) == (0, "There is no device `mast1`. Did you mean `mast-1`?\n")
    assert (unnarrowed.status, "--sid doesn't narrow it" in unnarrowed.err) == (0, True)
    file = site.lake.export("weather", "raw", "csv", start="0001-01-01", end="9999-12-31T23:59:59.999999")
    assert pl.read_csv(file)["temp"].to_list() == [1.5]
    for time, table in (("9999-12-31T23:59:59.999999", "refined"), ("9999-12-31", "daily"), ("0001-01-01", "daily")):
        assert "has no number" in site.cli("explain", "weather", "mast-1", "temp", "--at", time, "--table", table).err


def test_a_range_includes_its_start_and_excludes_its_end(site):
    site.deliver("a", minutes("09:00", 120)).deliver("b", minutes("09:00", 120)).run(at="11:05")

    assert site.rows("refined", "sid", "ts", sid="b", start=at("09:59"), end=at("10:01")) == [
        ("b", at("09:59")),
        ("b", at("10:00")),
    ]
    assert site.rows("hourly", "window", sid="a", start=at("09:00"), end=at("10:00")) == [at("09:00")]


def test_the_live_refined_files_are_a_correct_table_for_an_outside_reader(site):
    site.deliver("a", minutes("09:00", 180)).run(at="12:05")
    site.deliver("a", minutes("10:00", 5, 99)).run()

    outside = pl.read_parquet(
        site.query("objects").filter(zone="lake_refined")["uri"].to_list(), hive_partitioning=False
    )
    assert outside.sort("sid", "ts").equals(site.query("refined"))


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["wether", "raw"], "Did you mean `weather`?"),
        (["weather", "hourli"], "Did you mean `hourly`?"),
        (["weather", "raw", "--channel", "tmp"], "Did you mean `temp`?"),
        (["weather", "raw", "--from", "yesterday"], "Write it like"),
        (["weather", "raw", "--as-of", "99"], "The latest is 0"),
        (["weather", "raw", "-o", "raw.xlsx"], "use `sensorlake export`"),
    ],
)
def test_a_wrong_question_exits_2_and_says_what_to_ask(site, arguments, remedy):
    ended = site.cli("query", *arguments)

    assert (ended.status, ended.out, remedy in ended.err) == (2, "", True)


def test_a_csv_file_holds_no_live_formula_and_a_pipe_gets_the_text_as_it_is(site):
    site.configure(channels={"note": {"kind": "text"}}).deliver("-1", [("09:00", "=1+1")]).run(at="11:00")
    site.cli("query", "weather", "raw", "-o", site.folder / "raw.csv")

    assert (site.folder / "raw.csv").read_text().splitlines()[1] == "-1,2026-03-01T09:00:00Z,'=1+1"
    assert site.cli("query", "weather", "raw", "--format", "csv").out.endswith(",=1+1\n")
