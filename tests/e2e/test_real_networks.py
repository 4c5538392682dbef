"""Real files, against calculations that share no code with the lake and against a logger's own daily table."""

import csv
import random
import shutil
import statistics
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sensorlake
from sites import SHARED, cli, needs_samples

pytestmark = needs_samples
VLINDER = [
    SHARED / "corpus/network-vlinder" / name for name in ("testdata_okt_small.csv", "vlinders_okt_small_part_two.csv")
]
CAMPBELL = SHARED / "corpus/toa5-pair-subdaily-24hr"


def case(name, folder, files):
    (folder / "inbox").mkdir(parents=True)
    shutil.copyfile(SHARED / "cases" / name / "sensorlake.yaml", folder / "sensorlake.yaml")
    for file in files:
        shutil.copyfile(file, folder / "inbox" / file.name)
    return folder


@pytest.fixture(scope="module")
def vlinder(tmp_path_factory):
    folder = case("vlinder", tmp_path_factory.mktemp("vlinder"), VLINDER)
    assert cli("-C", folder, "run").status == 0
    return sensorlake.open(folder)


@pytest.fixture(scope="module")
def temperatures():
    found = {}
    for file, separator in zip(VLINDER, ",;", strict=True):
        for row in csv.DictReader(file.read_text().splitlines(), delimiter=separator):
            time = datetime.fromisoformat(f"{row['Datum']} {row['Tijd (UTC)']}Z")
            found[row["Vlinder"], time] = float(row["Temperatuur"]) if row["Temperatuur"] else None
    return found


def test_each_distinct_vlinder_reading_is_there_once(vlinder, temperatures):
    assert vlinder.query("weather", "raw").select("sid", "ts", "temp").rows() == sorted(
        (*key, value) for key, value in temperatures.items()
    )


def test_vlinders_hourly_means_equal_a_plain_calculation(vlinder, temperatures):
    failed = set(vlinder.query("weather", "refined").filter(temp_qc=4).select("sid", "ts").rows())
    hours = defaultdict(list)
    for (sid, time), value in temperatures.items():
        if value is not None and (sid, time) not in failed:
            hours[sid, time.replace(minute=0)].append(value)

    means = vlinder.query("weather", "hourly", channel="temp").drop_nulls("mean").select("sid", "window", "mean").rows()
    assert {(sid, window): mean for sid, window, mean in means} == pytest.approx(
        {key: statistics.fmean(values) for key, values in hours.items()}, rel=1e-12
    )


def test_vlinder13_is_stuck_and_a_second_run_commits_nothing(vlinder):
    assert 4 in vlinder.query("weather", "refined", sid="vlinder13")["temp_qc_flat_line"]
    again = vlinder.run()["weather"]
    assert again.commit == again.since


@pytest.mark.slow
def test_vlinder_in_50_shuffled_overlapping_pieces_gives_the_same_bits(vlinder, tmp_path):
    pieces, folder = [], case("vlinder", tmp_path, [])
    for file, n_pieces in zip(VLINDER, (42, 8), strict=True):
        header, *lines = file.read_text().splitlines(keepends=True)
        size = -(-len(lines) // n_pieces)
        pieces += [header + "".join(lines[max(0, at - 100) : at + size]) for at in range(0, len(lines), size)]
    random.Random(1).shuffle(pieces)
    lake = sensorlake.Lake(folder, _clock=lambda: datetime(2022, 10, 16, tzinfo=UTC))
    for number, piece in enumerate(pieces):
        (folder / "inbox" / f"{number}.csv").write_text(piece)
        lake.run(accept_late=True, ingest_only=number % 12 != 1)

    assert len(pieces) == 50
    for table in ("raw", "refined", "hourly", "daily", "network_hourly", "network_daily"):
        one, other = (each.query("weather", table).select(pl.exclude("^cutoff.*$")) for each in (vlinder, lake))
        assert_frame_equal(one, other, check_exact=True)


def test_the_campbell_loggers_own_daily_table_is_reproduced(tmp_path):
    lake = sensorlake.open(case("campbell", tmp_path, CAMPBELL.glob("*15min*")))
    lake.run()
    ours = {(row["date"], row["channel"]): row for row in lake.query("mast", "daily").to_dicts()}

    _, names, _, _, *rows = csv.reader(next(CAMPBELL.glob("*24hr*")).read_text().splitlines())
    theirs = {date.fromisoformat(row[0][:10]) - timedelta(1): dict(zip(names, row, strict=True)) for row in rows}
    maxima = [ours[day, "air_temp_max"]["max"] == float(row["AirT_C_Max"]) for day, row in theirs.items()]
    rains = [abs(ours[day, "rain"]["sum"] - float(row["Rain_mm_Tot"])) < 0.011 for day, row in theirs.items()]
    assert (len(maxima), sum(maxima), sum(rains)) == (138, 138, 136)
