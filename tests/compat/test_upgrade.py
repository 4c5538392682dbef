"""What the first release got wrong is recomputed, and nothing else moves. That release wrote `format-1-faults`."""

import shutil
from pathlib import Path

import pytest

from lakes import problems
from sites import Site, at


def test_the_next_run_mends_the_wrong_numbers_and_moves_no_bit_of_a_regular_series(tmp_path):
    site = Site(tmp_path)
    shutil.copytree(Path(__file__).with_name("format-1-faults"), site.folder, dirs_exist_ok=True)
    before = site.commit

    def daily(**options):
        rows = site.query("daily", **options).to_dicts()
        return {(row["sid"], row["channel"]): row for row in rows}

    def numbers(day):
        picks = ("dip rain sum", "denser temp mean", "wobble temp completeness", "coded wind mean", "coded cutoff mean")
        return [day[sid, channel][statistic] for sid, channel, statistic in map(str.split, picks)]

    wrong = numbers(daily())
    site.run(at="1 00:10")

    assert wrong == pytest.approx([250.6, 19.09, 0.5, None, 3], abs=0.01)
    assert numbers(daily()) == pytest.approx([0.4, 15, 1, 90, 1])
    assert numbers(daily(as_of=before)) == wrong
    for table in ("refined", "hourly", "daily"):
        moved = site.lake.diff("weather", table, since=before)
        assert set(moved["cause"]) == {"pipeline"}
        assert moved.filter(sid="regular").filter(moved.filter(sid="regular")["channel"] != "cutoff").is_empty()
    assert site.lake.explain("weather", "dip", "rain", at=at("22:00"))["changes"][0]["cause"] == "pipeline"
    assert problems(site, reproduce=True) == []
