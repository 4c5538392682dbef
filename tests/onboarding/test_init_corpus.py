"""The settings that `init` writes for real files read those files whole, and flag none of their values."""

import json

import polars as pl
import pytest

import sensorlake
from sensorlake import readers, settings
from sensorlake.onboarding.proposal import propose
from sensorlake.store.inbox import Inbox
from sites import SHARED, needs_samples

pytestmark = needs_samples
CORPUS = SHARED / "corpus"
FOLDERS = sorted(path.name for path in CORPUS.glob("*") if path.is_dir() and not (path / "FACTS.json").exists())
FACTS = CORPUS / "second-set/FACTS.json"
SECOND_SET = json.loads(FACTS.read_text())["files"] if FACTS.exists() else {}
# Counted with the standard library and with netCDF4. 73 of Helium's 300 frames are repeats.
OTHER_ROWS = {
    "json/chirpstack_d1d1e80000000032.ndjson": 200,
    "json/helium_EMS_A81758FFFE04B1C1.ndjson": 227,
    "json/ttn_default_sensor_attr.json": 1,
    "netcdf/sgpmetE13.b1.20190101.000000.cdf": 1440,
    "netcdf/sgpmetE15.b1.20190508.000000.cdf": 6,
    "sonde/2XXXXXX_solinst_levelogger_edge.xle": 200,
    "usgs/USGS_08313000_Jan2019_daily.json": 31,
    "usgs/USGS_08313000_Jan2019_instantaneous.json": 2972,
}


def readings(home):
    """Each file's rows, as ingest would read them."""
    for dataset in settings.load(home / settings.FILE_NAME, lambda _: ()).datasets.values():
        bounds = {"start": dataset.start, "end": dataset.end, "stamp_end": dataset.stamp == "end"}
        for source in dataset.sources:
            request = readers.Request(source, dataset.channels, dataset.time_unit, **bounds)
            for entry in Inbox(home).entries(source.path, source.exclude):
                reading = readers.read([readers.Piece(entry.key, (home / entry.key).read_bytes())], request)
                assert reading.reports[0].error is None
                if not reading.reports[0].foreign:
                    yield (home / entry.key).resolve().relative_to(CORPUS.resolve()).as_posix(), dataset, reading.rows


def assert_within_ranges(dataset, rows):
    for channel, options in dataset.channels.items():
        for low, high in options.checks.get("range", {}).values():
            assert rows[channel].is_between(low, high).all(), channel


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_of_real_files_is_read_whole_and_passes_its_checks(tmp_path, folder):
    facts = json.loads((CORPUS / "EXPECTED.json").read_text())["files"]
    wanted = {name: each["data_rows"] for name, each in facts.items()} | OTHER_ROWS
    propose(tmp_path, CORPUS / folder, timezone="UTC").write()
    assert sensorlake.open(tmp_path).datasets

    found = []
    for name, dataset, rows in readings(tmp_path):
        found.append((name, rows.height))
        if name in facts:
            assert pytest.approx(facts[name]["column"]["sum"]) in rows.select(pl.col(pl.Float64).sum()).row(0)
        assert_within_ranges(dataset, rows)
    assert sorted(found) == sorted((name, n) for name, n in wanted.items() if name.startswith(f"{folder}/"))


@pytest.mark.parametrize("name", SECOND_SET)
def test_a_file_of_the_second_set_is_read_whole_by_the_settings_that_init_writes(tmp_path, name):
    facts = SECOND_SET[name]
    propose(tmp_path, CORPUS / "second-set" / name, timezone="UTC").write()

    ((_, dataset, rows),) = readings(tmp_path)

    values = [rows[channel].drop_nulls() for channel in dataset.channels if rows[channel].dtype == pl.Float64]
    column = facts["column"]
    assert (column["non_missing"], pytest.approx(column["sum"])) in [(len(each), each.sum()) for each in values]
    times = [each.replace(tzinfo=None).isoformat() for each in (rows["ts"].min(), rows["ts"].max())]
    assert times == [facts[edge].removesuffix("Z") for edge in ("earliest", "latest")]
    assert_within_ranges(dataset, rows)
