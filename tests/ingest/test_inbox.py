"""Files that grow, are rewritten, are half written or can't be read."""

import os
from unittest import mock

import pytest
import zstandard

from sensorlake.store.inbox import Inbox
from sites import SIGNED, at, lines, minutes

HEADER = "time,sid,temp\n"


def test_a_growing_file_delivers_only_its_tail_with_its_true_line_numbers(site):
    site.write("a.csv", HEADER + lines("a", minutes("09:00", 2))).run(at="09:30")
    site.append("a.csv", lines("a", minutes("09:02", 3))).run()

    assert site.rows("deliveries", "n_rows", "n_new") == [(2, 2), (3, 3)]
    assert site.rows("versions", "line") == [2, 3, 4, 5, 6]


def test_a_file_that_is_changed_in_the_middle_and_grows_is_read_again_whole(site):
    site.write("a.csv", HEADER + lines("a", minutes("09:00", 3, 1))).run(at="09:30")
    site.write("a.csv", HEADER + lines("a", minutes("09:00", 4, lambda i: 2 if i == 1 else 1))).run()

    assert site.rows("deliveries", "n_new", "n_revised", "n_duplicate")[1] == (1, 1, 2)
    assert site.rows("raw", "temp") == [1, 2, 1, 1]


def test_a_last_line_without_an_end_is_its_own_delivery_and_is_retracted_when_it_grows(site):
    site.write("a.csv", HEADER + "2026-03-01 09:00:00,a,10.5\n2026-03-01 09:01:00,a,1").run(at="09:30")
    assert site.rows("raw", "temp") == [10.5, 1]
    assert site.run().commit == site.run().since

    site.append("a.csv", "1.5\n2026-03-01 09:02:00,a,12.5\n").run()
    assert site.rows("raw", "temp") == [10.5, 11.5, 12.5]
    assert site.rows("deliveries", "status", "n_rows") == [("ingested", 1), ("retracted", 1), ("ingested", 2)]
    assert site.rows("versions", "line") == [2, 3, 4]


def test_a_file_of_one_unfinished_line_is_taken_and_followed(site):
    site.write("a.csv", HEADER + "2026-03-01 09:00:00,a,1").run(at="10:05")
    assert site.rows("hourly", "mean") == [1]

    site.append("a.csv", "2").run()
    assert site.rows("hourly", "mean") == [12]
    site.append("a.csv", "\n").run()
    assert site.rows("versions", "temp", "line") == [(12, 2)]


def test_a_run_waits_out_the_settling_so_that_a_first_import_is_not_late(site):
    site.configure(source={"settle": "300ms"}).write("a.csv", HEADER + lines("a", minutes("09:00", 3)).rstrip())
    os.utime(site.inbox / "a.csv")
    site.run(at="30 00:00")

    assert site.window("09:00").n_original == 3
    assert site.query("amendments").is_empty()


@pytest.mark.parametrize("content", ["", HEADER, HEADER.strip(), "time,si", HEADER + "\n\n"])
def test_an_empty_or_header_only_file_is_no_delivery_and_no_error(site, content):
    site.write("a.csv", content)

    assert site.cli("run").status == 0
    assert site.query("deliveries").is_empty()
    site.write("a.csv", HEADER + lines("a", minutes("00:00", 2))).run(at="00:30")
    assert site.rows("deliveries", "n_new") == [2]


def test_a_run_with_nothing_to_do_opens_no_file_and_commits_nothing(site):
    first = site.deliver("a", minutes("09:00", 5)).run(at="10:05")

    with mock.patch.object(Inbox, "open", side_effect=AssertionError("opened a file")):
        assert site.run().commit == first.commit
    os.utime(next(site.inbox.iterdir()))
    assert site.run().commit == first.commit


def test_an_unreadable_file_is_quarantined_while_the_others_go_in(site):
    site.deliver("a", minutes("00:00", 5)).write("photo.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4)
    ended = site.cli("run")

    assert (ended.status, "inbox/photo.png" in ended.err) == (3, True)
    assert site.rows("deliveries", "status") == ["ingested", "quarantined"]
    assert site.cli("run").status == 0
    assert site.cli("status", "--check").status == 1
    site.lake.retract("weather", path="photo.png", **SIGNED)
    assert site.cli("status", "--check").status == 0


def test_a_quarantined_file_is_taken_by_itself_once_the_settings_are_mended(site):
    site.configure(source={"timezone": None}).deliver("a", minutes("09:00", 5))
    assert "timezone" in site.run(at="20:00").quarantined["d0000001"]

    site.configure(source={"timezone": "-02:00"}).run()
    assert site.rows("deliveries", "status") == ["ingested"]
    assert site.rows("hourly", "window", "n") == [(at("11:00"), 5)]


def test_the_original_bytes_are_kept_and_the_inbox_is_left_alone(site):
    content = (HEADER + lines("a", minutes("09:00", 5))).encode()
    before = (site.write("a.csv", content).inbox / "a.csv").stat()
    site.run(at="10:05")

    (pack,) = (site.folder / "lake" / "staging").rglob("*.zst")
    assert zstandard.decompress(pack.read_bytes()) == content
    assert (site.inbox / "a.csv").stat().st_mtime_ns == before.st_mtime_ns


def test_a_file_larger_than_a_batch_is_taken_in_slices_and_no_window_closes_between_them(site):
    site.configure(project={"memory_budget": "1MiB"}).deliver("a", minutes("00:00", 900)).run(at="30 00:00")

    assert site.query("deliveries").height > 2
    assert site.rows("versions", "line") == list(range(2, 902))
    assert site.rows("windows", "n_original")[:16] == [60] * 15 + [0]
    assert site.query("amendments").is_empty()


def test_a_time_too_far_ahead_is_rejected_and_taken_when_it_comes(site):
    site.deliver("a", [("09:00", 1), ("13:00", 2)]).run(at="10:05")
    assert site.rows("rejected", "line", "audit_error_code") == [(3, 32)]

    site.run(at="14:05")
    assert site.rows("hourly", "window", "mean") == [(at("09:00"), 1), (at("13:00"), 2)]
    assert site.rows("deliveries", "n_new", "n_rejected") == [(2, 0)]
    assert site.query("rejected").is_empty()


def test_rows_before_the_start_are_taken_from_the_kept_bytes_when_it_widens(site):
    site.configure(start="2026-03-01T09:00:00Z").deliver("a", [("08:30", 1), ("09:30", 2)], name="a.csv").run(
        at="10:05"
    )
    (site.inbox / "a.csv").unlink()
    site.configure(start="2026-03-01T08:00:00Z").run()

    assert site.rows("hourly", "window", "mean") == [(at("08:00"), 1), (at("09:00"), 2)]
    assert site.rows("windows", "n_original") == [1, 1]


def test_a_channel_added_later_is_filled_from_the_kept_bytes(site):
    site.deliver("a", [("09:00", 1, 50)], name="a.csv", columns=["temp", "rh"]).run(at="30 00:00")
    assert site.rows("deliveries", "unmapped_columns") == ["rh"]
    (site.inbox / "a.csv").unlink()
    site.configure(channels={"temp": {"unit": "degC"}, "rh": {"unit": "percent"}}).run()

    assert site.rows("hourly", "channel", "mean") == [("rh", 50), ("temp", 1)]
    assert site.rows("deliveries", "unmapped_columns", "n_new") == [(None, 1)]
    assert site.query("amendments").is_empty()


def test_an_unreadable_cell_is_missing_on_record_and_the_rest_of_its_row_counts(site):
    site.configure(channels={"temp": {"unit": "degC"}, "rh": {"unit": "percent"}})
    site.deliver("a", [("09:00", "1.2.3", 50), ("09:01", 4, 51)]).run(at="09:30")

    assert site.rows("raw", "temp", "rh") == [(None, 50), (4, 51)]
    assert site.rows("unreadable", "line", "channel", "text") == [(2, "temp", "1.2.3")]


def test_a_second_table_of_one_logger_is_quarantined_until_the_source_names_its_table(site):
    def toa5(table, value):
        about = f'"TOA5","mast","CR1000","1","OS","CPU:x","1","{table}"\n"TIMESTAMP","temp"\n"TS","Deg C"\n"","Smp"\n'
        return f'{about}"2026-03-01 09:00:00",{value}\n'

    site.configure(source={"sid": None}).write("fast.dat", toa5("Fast", 1)).write("slow.dat", toa5("Slow", 2))
    assert "`table: Fast`" in site.run(at="09:30").quarantined["d0000002"]

    site.configure(source={"table": "Fast"}).run()
    assert site.rows("raw", "sid", "temp") == [("mast", 1)]
    assert "quarantined" not in site.rows("deliveries", "status")


def test_a_file_that_cannot_be_opened_is_quarantined_once_and_taken_when_it_can(site):
    site.deliver("a", minutes("09:00", 2), name="a.csv").run(at="09:30")
    site.append("a.csv", lines("a", minutes("09:02", 1)))

    with mock.patch.object(Inbox, "open", side_effect=PermissionError(13, "Permission denied")):
        refused = site.run()
        assert "Permission denied" in refused.quarantined["d0000002"]
        assert site.run().commit == refused.commit
    site.run()
    assert site.rows("deliveries", "status", "n_rows") == [("ingested", 2), ("ingested", 1)]


def test_a_logger_that_never_ends_its_last_line_costs_only_its_open_hour(site):
    site.write("a.csv", HEADER + lines("a", minutes("08:00", 60))).run(at="09:01")
    site.append("a.csv", lines("a", minutes("09:00", 2)).rstrip()).run(at="09:03")
    earlier = site.query("objects", end=at("09:00")).filter(zone="lake_raw")
    site.append("a.csv", "\n" + lines("a", minutes("09:02", 1)).rstrip()).run(at="09:04")

    assert site.query("raw").height == 63
    assert site.query("objects", end=at("09:00")).filter(zone="lake_raw").equals(earlier)


def test_a_text_without_readings_is_told_of_and_taken_once_it_has_some(site):
    site.deliver("a", [("09:00", 1)]).write("b.csv", "station: pier\nfirmware: 2b\n")
    assert site.run(at="09:30").warnings == ["inbox/b.csv: no readings are in it so far"]

    site.append("b.csv", "time,sid,temp\n2026-03-01 09:00:00,b,2\n")

    assert (site.run().warnings, site.rows("raw", "temp")) == ([], [1, 2])
