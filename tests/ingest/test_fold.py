import random

import polars as pl
from polars.testing import assert_frame_equal

from sites import SIGNED, Site, at, minutes

TWO = {"temp": {"unit": "degC"}, "rh": {"unit": "percent"}}
COUNTS = ("n_rows", "n_new", "n_revised", "n_duplicate", "n_rejected")


def test_every_line_ends_as_new_revised_duplicate_or_rejected(site):
    site.deliver("a", [("09:00", 1), ("09:01", 2)])
    site.write(
        "b.csv", "time,sid,temp\n2026-03-01 09:00:00,a,1\n2026-03-01 09:01:00,a,5\nsoon,a,7\n2026-03-01 09:02:00,a,3\n"
    )
    site.run(at="09:30")

    assert site.rows("deliveries", *COUNTS) == [(2, 2, 0, 0, 0), (4, 1, 1, 1, 1)]
    assert site.rows("raw", "temp") == [1, 5, 3]
    assert site.rows("rejected", "line", "text") == [(4, "soon,a,7")]


def test_an_empty_cell_never_replaces_a_value_and_a_later_file_fills_one(site):
    site.configure(channels=TWO).deliver("a", [("09:00", 1, None)]).deliver("a", [("09:00", None, 50)]).run(at="09:30")

    assert site.rows("raw", "temp", "rh") == [(1, 50)]
    assert site.rows("deliveries", "n_revised") == [0, 1]


def test_resending_an_old_file_cannot_undo_a_correction(site):
    for value in (1, 2, 1):
        site.deliver("a", [("09:00", value)]).run(at="09:30")

    assert site.rows("raw", "temp") == [2]
    assert site.rows("versions", "delivery_id", "temp") == [("d0000001", 1), ("d0000002", 2)]


def test_an_old_value_cannot_return_beside_a_new_one_in_another_cell(site):
    site.configure(channels=TWO)
    site.deliver("a", [("09:00", 1, 10)]).deliver("a", [("09:00", 2, 10)]).deliver("a", [("09:00", 1, 20)]).run(
        at="09:30"
    )

    assert site.rows("raw", "temp", "rh") == [(2, 20)]


def test_deliveries_of_one_run_rank_by_modification_time_and_not_by_name(site):
    site.deliver("a", [("09:00", 1)], name="z.csv").deliver("a", [("09:00", 2)], name="a.csv").run(at="09:30")

    assert site.rows("raw", "temp") == [2]


def test_when_the_first_delivery_is_retracted_its_duplicate_stands(site):
    site.deliver("a", minutes("09:00", 3, 1)).deliver("a", minutes("09:00", 2, 1)).run(at="10:05")
    site.lake.retract("weather", "d0000001", **SIGNED)
    site.run()

    assert site.rows("versions", "delivery_id") == ["d0000002"] * 2
    assert site.rows("hourly", "n") == [2]


def test_each_files_stated_unit_is_kept_in_raw_and_converted_in_refined(site):
    site.write("c.csv", "time,sid,temp (degC)\n2026-03-01 09:00:00,a,20\n")
    site.write("f.csv", "time,sid,temp (degF)\n2026-03-01 09:01:00,a,212\n").run(at="10:05")

    assert site.rows("raw", "temp") == [20, 212]
    assert [round(value, 9) for value in site.rows("refined", "temp")] == [20, 100]


def test_the_order_and_the_cutting_of_files_change_no_bit(tmp_path):
    dice = random.Random(3)
    checks = {"spike": {"suspect": 1, "fail": 2}, "flat_line": {"tolerance": 0.9, "suspect": "20m", "fail": "40m"}}
    settings = {"cadence": "10m", "lateness_horizon": "none", "channels": {"temp": {"unit": "degC", "checks": checks}}}
    rows = minutes("20:00", 60, lambda i: dice.gauss(10, 0.7), every=10)
    pieces = [rows[start : start + 14] for start in range(0, 60, 9)]
    dice.shuffle(pieces)
    clean, piecewise = Site(tmp_path / "clean", **settings), Site(tmp_path / "piecewise", **settings)
    clean.deliver("a", rows).run(at="2 01:00")
    for piece in pieces:
        piecewise.deliver("a", piece).run(at="2 01:00")

    for table in ("raw", "refined", "hourly", "daily", "network_hourly", "network_daily"):
        one, other = (site.query(table).select(pl.exclude("^cutoff.*$")) for site in (clean, piecewise))
        assert one.height
        assert_frame_equal(one, other, check_exact=True)


def test_a_reading_stamped_at_its_end_closes_the_hour_and_the_day_before(site):
    site.configure(stamp="end").deliver("a", [("1 00:00", 4), ("1 00:01", 8)]).run(at="2 01:00")

    assert site.rows("hourly", "window", "mean") == [(at("23:00"), 4), (at("1 00:00"), 8)]
    assert site.rows("daily", "window", "mean") == [(at("00:00"), 4), (at("1 00:00"), 8)]
