import re
from pathlib import Path

import duckdb
import polars as pl
from deltalake import DeltaTable, QueryBuilder
from polars.testing import assert_frame_equal

from sensorlake.exports.delta import View
from servers import minio  # noqa: F401
from sites import ROOT, at, minutes

TABLES = ("refined", "hourly", "daily")


def assert_views_read_as_the_lake(site, tables=TABLES):
    lake = site.lake
    for table in tables:
        uri, expected = lake.export("weather", table, "delta"), lake.query("weather", table)
        view = DeltaTable(uri)
        by_delta_rs = pl.DataFrame(QueryBuilder().register("t", view).execute("select * from t").read_all())
        for rows in (by_delta_rs, pl.read_delta(uri)):
            assert_frame_equal(rows, expected, check_row_order=False)
        live = lake.query("weather", "objects").filter(table=table)["uri"]
        assert {Path(file).resolve() for file in view.file_uris()} == set(map(Path, live))


def test_views_follow_amendments_compaction_and_a_new_channel_without_a_copy(site):
    both = ["temp", "rain"]
    site.deliver("a", [(*row, 0.5) for row in minutes("09:00", 100, every=3)], columns=both).run(at="12:10")
    site.run(at="1 00:10")
    assert_views_read_as_the_lake(site)

    site.deliver("b", [("09:30", 4, 1)], columns=both).deliver("a", [("10:00", -1, 2)], columns=both).run(at="1 02:10")
    assert_views_read_as_the_lake(site)

    site.run(at="3 00:10")
    n_objects = site.query("objects").filter(table="refined").height
    site.lake.compact()
    assert site.query("objects").filter(table="refined").height < n_objects
    assert_views_read_as_the_lake(site)

    site.configure(channels={"temp": {"unit": "degC"}, "rain": {"unit": "mm", "kind": "total"}}).run()
    assert_views_read_as_the_lake(site)
    assert pl.read_delta(site.lake.export("weather", "refined", "delta"))["rain"].sum() == 99 * 0.5 + 1 + 2

    site.now = at("20 00:00")
    site.lake.expire()
    assert not site.lake.verify()["weather"].problems
    assert_views_read_as_the_lake(site)


def test_a_view_never_goes_back_and_an_idle_refresh_commits_nothing(site):
    site.deliver("a", minutes("09:00", 5)).run(at="10:10")
    older = site.lake._project.dataset("weather").head()
    site.deliver("a", minutes("09:05", 5)).run(at="10:20")
    uri = site.lake.export("weather", "refined", "delta")

    assert not View(older, "refined").refresh()
    assert site.lake.export("weather", "refined", "delta") == uri
    assert (DeltaTable(uri).version(), pl.read_delta(uri).height) == (0, 10)
    assert DeltaTable(uri).transaction_version("sensorlake") == site.commit


def test_a_filter_by_time_loses_no_row_at_the_edge_of_an_object(site):
    site.write("a.csv", "time,sid,temp\n2026-03-01 09:00:00.000400,a,1\n2026-03-01 09:00:01.000700,a,2\n").run("10:10")
    rows = pl.scan_delta(site.lake.export("weather", "refined", "delta"))

    assert rows.filter(pl.col("ts") > at("09:00:01.0005")).collect()["temp"].to_list() == [2]
    assert rows.filter(pl.col("ts") < at("09:00:00.0005")).collect()["temp"].to_list() == [1]


def test_a_sid_that_is_escaped_in_paths_is_read_and_replaced(site):
    site.configure(layout="per_device").deliver("mast 1/é%20", minutes("09:00", 5)).run(at="10:10")
    assert_views_read_as_the_lake(site, ["refined"])

    site.deliver("mast 1/é%20", minutes("09:05", 5)).run(at="10:20")
    assert_views_read_as_the_lake(site, ["refined"])


def test_a_named_path_is_a_link_that_stays_current(site, tmp_path):
    site.deliver("a", minutes("09:00", 5)).run(at="1 00:10")
    assert site.cli("export", "weather", "daily", "--format", "delta", "-o", tmp_path / "v").out == f"{tmp_path}/v\n"
    site.deliver("a", minutes("09:05", 5)).run(at="1 00:20")
    site.lake.export("weather", "daily", "delta")

    assert pl.read_delta(tmp_path / "v")["n"].to_list() == [10]
    assert "exists already" in site.cli("export", "weather", "daily", "--format", "delta", "-o", site.inbox).err


def test_views_are_kept_on_s3(site, minio):  # noqa: F811
    site.configure(project={"lake": f"{minio}/lake"})
    for start, now in (("09:00", "10:10"), ("09:05", "10:20")):
        site.deliver("a", minutes(start, 5, 2.0)).run(at=now)
        refined, network = (site.lake.export("weather", table, "delta") for table in ("refined", "network_hourly"))

    access = {"aws_allow_http": "true"}
    assert pl.read_delta(refined, storage_options=access).height == 10
    found = QueryBuilder().register("t", DeltaTable(network, storage_options=access)).execute("select * from t")
    assert pl.DataFrame(found.read_all())["completeness"].to_list() == [10 / 60]


def test_duckdb_reads_the_objects_list_as_the_manual_shows(site, monkeypatch):
    site.deliver("a", minutes("09:00", 5, 2.0)).run(at="10:10")
    site.deliver("a", minutes("09:05", 5, 4.0)).run(at="11:10")
    monkeypatch.chdir(site.folder)
    site.cli("export", "weather", "objects", "-o", "objects.csv")
    (sql,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/tasks/share/export-data.md").read_text(), re.S)

    assert duckdb.connect(config={"autoinstall_known_extensions": False}).sql(sql).fetchall() == [("a", 3.0)]


def test_a_view_reads_objects_that_are_older_than_the_channels(site):
    def read():
        return pl.read_delta(site.lake.export("weather", "refined", "delta"))

    site.deliver("a", [("09:00", 1, 2)], columns=["temp", "rain"]).run(at="10:10")
    assert "rain" not in read()

    site.configure(channels={"rain": {"unit": "mm"}, "temp": {"unit": "degC"}}).run(ingest_only=True)
    assert read().select("temp", "rain", "rain_qc").rows() == [(1, None, None)]

    site.run()
    site.configure(channels={"rain": {"unit": "mm"}}).run(ingest_only=True)
    assert read().drop("sid", "ts", "ts_device", "state_id").rows() == [(2, 2, 2)]
