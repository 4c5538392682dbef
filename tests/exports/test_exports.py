import csv
import json
import sys
import zipfile
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq
import pytest

from sensorlake.exports import workbook
from sensorlake.ledger.dataset import Dataset
from sensorlake.query.stretches import stretches
from sites import SIGNED, Site, at, minutes

CHANNELS = {
    "temp": {"unit": "degC", "desc": "Air temperature", "checks": {"range": {"suspect": [0, 20], "fail": [-5, 30]}}},
    "note": {"kind": "text"},
}
ROWS = [("09:00", 0.1, "dry"), ("09:01", 25.5, "=1+1"), ("09:02", None, "-3.5"), ("09:03", 31.0, "{=A1}")]
FLAGS = [1, 3, 9, 4]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("exports") / "site", channels=CHANNELS)
    site.deliver("@mast", ROWS).run(at="10:10")
    return site


def exported(site, table, format, *more):
    done = site.cli("export", "weather", table, "--format", format, *more)
    assert done.status == 0, done.err
    return Path(done.out.strip())


def test_csv_has_flags_and_units_and_no_formula(filled):
    with open(exported(filled, "refined", "csv"), newline="") as file:
        rows = list(csv.DictReader(file))

    assert [row["temp"] for row in rows] == ["0.1", "25.5", "", "31.0"]
    assert [int(row["temp_qc"]) for row in rows] == [int(row["temp_qc_range"]) for row in rows] == FLAGS
    assert {(row["sid"], row["temp_unit"]) for row in rows} == {("'@mast", "degC")}
    assert [row["note"] for row in rows] == ["dry", "'=1+1", "-3.5", "{=A1}"]
    assert rows[0]["ts"] == "2026-03-01T09:00:00Z"


def test_jsonl_keeps_text_as_it_is_and_one_channel_keeps_its_flags(filled):
    whole = [json.loads(line) for line in exported(filled, "refined", "jsonl").read_text().splitlines()]
    one = pl.read_ndjson(exported(filled, "refined", "jsonl", "--channel", "temp", "--from", "2026-03-01T09:01"))

    assert [(row["temp"], row["note"]) for row in whole] == [row[1:] for row in ROWS]
    assert one.columns[4:] == ["temp", "temp_unit", "temp_qc_range", "temp_qc_review", "temp_qc"]
    assert one["temp_qc"].to_list() == FLAGS[1:]


def test_parquet_says_in_its_metadata_what_it_is(filled):
    stored = pq.ParquetFile(exported(filled, "hourly", "parquet", "--channel", "temp"))
    (row,) = stored.read().to_pylist()

    assert (row["mean"], row["unit"], row["n_suspect"], row["n_failed"]) == (pytest.approx(12.8), "degC", 1, 1)
    assert json.loads(stored.metadata.metadata[b"sensorlake.units"]) == {"temp": "degC"}
    assert json.loads(stored.metadata.metadata[b"sensorlake.commit"]) == filled.commit


def test_a_workbook_has_real_times_and_numbers_and_no_formula(filled):
    path = exported(filled, "refined", "xlsx")
    rows, about = (pl.read_excel(path, sheet_name=name) for name in ("refined", "about"))

    assert rows["ts"].to_list() == [at(row[0]).replace(tzinfo=None) for row in ROWS]
    assert rows.select("temp", "note").rows() == [row[1:] for row in ROWS]
    assert rows["temp_qc"].to_list() == FLAGS
    assert dict(about.rows())["unit of temp"] == "degC"
    assert b"<f" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")


def test_rows_beyond_a_sheet_go_on_in_the_next(filled, monkeypatch):
    monkeypatch.setattr(workbook, "ROWS_PER_SHEET", 3)
    sheets = pl.read_excel(exported(filled, "refined", "xlsx"), sheet_id=0)

    assert [sheets[name]["temp_qc"].to_list() for name in ("refined", "refined 2")] == [FLAGS[:3], FLAGS[3:]]


def test_raw_values_travel_with_their_flags_and_the_unit_of_their_file(site):
    site.configure(channels={"temp": CHANNELS["temp"]})
    site.deliver("a", [("09:00", 95), ("10:01", 50)], columns=["temp [degF]"]).deliver("b", [("09:00", 15)])
    site.lake.device_set("weather", "a", at=at("00:00"), clock_offset="30s", **SIGNED)
    site.run(at="10:10")

    raw = pl.read_csv(exported(site, "raw", "csv")).select("sid", "temp", "temp_unit", "temp_qc")
    assert raw.rows() == [("a", 95, "degF", 4), ("a", 50, "degF", 2), ("b", 15, "degC", 1)]
    assert pl.read_csv(exported(site, "versions", "csv"))["temp_unit"].to_list() == ["degF", "degF", "degC"]
    assert "degC and degF" in site.cli("export", "weather", "raw", "--format", "netcdf").err


def test_a_table_that_goes_out_in_stretches_has_the_same_rows_in_the_same_order(site, monkeypatch):
    site.configure(channels={"temp": CHANNELS["temp"]}, cadence="8h", stamp="end")
    site.deliver("b", minutes("08:00", 9, every=480)).deliver("c", minutes("08:00", 2, every=480))
    site.deliver("a", minutes("1 08:00", 3, 95, every=480), columns=["temp [degF]"])
    site.lake.device_set("weather", "b", at=at("00:00"), clock_offset="30s", **SIGNED)
    site.run(at="3 02:00")
    lake, kinds = site.lake, [("raw", "csv"), ("versions", "csv"), ("refined", "jsonl"), ("network_hourly", "csv")]

    def export():
        stored = lake.export("weather", "raw", "parquet")
        about = {key: text for key, text in pl.read_parquet_metadata(stored).items() if key.startswith("sensorlake")}
        return pl.read_parquet(stored).to_dicts(), about, [Path(lake.export("weather", *k)).read_bytes() for k in kinds]

    whole = export()
    monkeypatch.setattr(Dataset, "rows_per_batch", 7)
    rows, about, _ = in_stretches = export()

    snapshot, scope = lake._project.view("weather")
    assert len(stretches(snapshot, "raw", scope, 7)) == 3
    assert in_stretches == whole
    assert "".join(row["sid"] for row in rows) == "aaabbbbbbbbbcc"
    assert json.loads(about["sensorlake.units"]) == {"temp": "degC | degF"}
    assert pl.read_csv(lake.export("weather", "raw", "csv", sid="c", start=at("1 00:00"))).shape == (0, 7)


def test_a_workbook_and_a_wide_table_that_go_out_in_stretches_have_the_same_cells(site, monkeypatch):
    site.configure(cadence="8h").deliver("b", minutes("08:00", 7, every=480)).deliver("c", [("08:00", 1)])
    site.write("fine.csv", "time,sid,temp\n2026-03-03 08:00:00.25,a,5\n").run(at="3 02:00")
    lake = site.lake
    monkeypatch.setattr(workbook, "ROWS_PER_SHEET", 5)

    def export():
        with zipfile.ZipFile(lake.export("weather", "refined", "xlsx")) as book:
            sheets = {name: book.read(name) for name in book.namelist() if name.startswith("xl/")}
        return sheets, Path(lake.export("weather", "hourly", "csv", wide="mean")).read_text()

    whole = export()
    monkeypatch.setattr(Dataset, "rows_per_batch", 1)

    assert export() == whole
    assert b"ss.000" in whole[0]["xl/styles.xml"]
    assert whole[1].startswith("window,a,b,c\n")


def test_the_past_can_be_exported(site):
    site.deliver("a", minutes("09:00", 10)).run(at="10:10")
    before = site.commit
    site.deliver("a", minutes("09:10", 5)).run(at="11:10")

    assert pl.read_csv(exported(site, "refined", "csv", "--as-of", before)).height == 10
    assert pl.read_csv(exported(site, "refined", "csv")).height == 15


def test_every_table_can_be_exported_in_every_flat_format(filled, tmp_path):
    from sensorlake.query.catalog import TABLES

    lake = filled.lake
    for table in TABLES:
        n_rows = lake.query("weather", table).height
        paths = {name: lake.export("weather", table, name, tmp_path) for name in ("csv", "jsonl", "parquet", "xlsx")}
        assert pl.read_csv(paths["csv"]).height == pl.read_parquet(paths["parquet"]).height == n_rows, table
        assert len(Path(paths["jsonl"]).read_text().splitlines()) == pl.read_excel(paths["xlsx"]).height == n_rows


def test_the_suffix_chooses_the_format_and_folders_are_made(filled, tmp_path):
    done = filled.cli("export", "weather", "refined", "-o", tmp_path / "new" / "rows.parquet")

    assert done.out == f"{tmp_path}/new/rows.parquet\n"
    assert pl.read_parquet(done.out.strip()).height == 4
    assert exported(filled, "gaps", "csv") == filled.folder / "exports" / "weather-gaps.csv"


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("refined", "--format"),
        ("refind --format csv", "`refined`"),
        ("refined --format csv --sid mast", "`@mast`"),
        ("refined --format csv -o s3://bucket/rows.csv", "on this machine"),
        ("gaps --format netcdf", "no time series"),
        ("refined --format netcdf --from 2027-01-01", "no rows"),
        ("raw --format delta", "refined and feature"),
        ("refined --format delta --as-of 2", "whole table"),
        ("gaps --format openlineage", "no lineage"),
    ],
)
def test_a_wrong_request_is_refused_with_a_way_out(filled, arguments, hint):
    done = filled.cli("export", "weather", *arguments.split())

    assert (done.status, done.out) == (2, "")
    assert hint in done.err


def test_a_failed_export_leaves_the_earlier_file_alone(filled, tmp_path):
    (path := tmp_path / "rows.nc").write_text("earlier")

    assert filled.cli("export", "weather", "gaps", "-o", path).status == 2
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("rows.nc", "earlier")]
    assert "can't be written" in filled.cli("export", "weather", "gaps", "-o", path / "gaps.csv").err


@pytest.mark.parametrize(
    ("module", "extra", "command"),
    [
        ("xlsxwriter", "xlsx", "export weather refined --format xlsx"),
        ("netCDF4", "netcdf", "export weather refined --format netcdf"),
        ("deltalake", "delta", "export weather refined --format delta"),
        ("openlineage.client", "openlineage", "export weather refined --format openlineage"),
        ("matplotlib", "plot", "plot weather @mast temp"),
    ],
)
def test_a_missing_extra_names_its_install_command(filled, monkeypatch, module, extra, command):
    monkeypatch.setitem(sys.modules, module, None)
    done = filled.cli(*command.split())

    assert done.status == 1
    assert f'pip install ".[{extra}]"' in done.err


def test_personal_data_is_masked_unless_asked_for(site):
    site.configure(channels={"temp": {"unit": "degC", "pii": True}})
    site.deliver("a", minutes("09:00", 2, 36.6)).run(at="10:10")

    for table, column in (("raw", "temp"), ("refined", "temp"), ("hourly", "mean")):
        assert pl.read_parquet(exported(site, table, "parquet"))[column].count() == 0
        assert set(pl.read_parquet(exported(site, table, "parquet", "--unmask"))[column]) == {36.6}
    assert "Masked" in site.cli("export", "weather", "refined", "--format", "csv").err
    for command in ("export weather refined --format delta", "plot weather a temp"):
        assert "--unmask" in site.cli(*command.split()).err
        assert site.cli(*command.split(), "--unmask").status == 0


def test_nanoseconds_survive_every_format_that_can_hold_them(site):
    import xarray

    times = [f"2026-03-01T09:00:00.000{n}00007Z" for n in range(4)]
    site.configure(cadence="100us").write("a.csv", "time,sid,temp\n" + "".join(f"{time},a,1\n" for time in times))
    site.run(at="10:10")

    assert pl.read_csv(exported(site, "refined", "csv"))["ts"].to_list() == times
    assert pl.read_excel(exported(site, "refined", "xlsx"))["ts"].to_list() == times
    assert [f"{time}Z" for time in xarray.load_dataset(exported(site, "refined", "netcdf")).time.values] == times
    assert "Export parquet" in site.cli("export", "weather", "refined", "--format", "delta").err
    assert site.cli("plot", "weather", "a", "temp").status == site.cli("report", "weather").status == 0
