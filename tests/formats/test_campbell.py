"""Campbell's binary tables and mixed arrays."""

import struct
from datetime import timedelta

import pytest

from loggers import NOON, STAMP, TIMES, VALUES, described, empty_minor_frame, frame, shown, since_1990, tob1, tob3
from sensorlake import readers
from sensorlake.ingest import deliveries
from sensorlake.model.errors import UnreadableError
from sensorlake.settings import Channel, Source
from sites import Site

SECONDS = since_1990(NOON)
TYPES = [
    ("IEEE4", struct.pack("<f", 0.1), 0.1),
    ("IEEE4L", struct.pack("<f", -2.5), -2.5),
    ("IEEE4B", struct.pack(">f", 1013.25), 1013.25),
    ("IEEE4B", struct.pack(">f", float("nan")), None),
    ("IEEE8", struct.pack("<d", 0.123456789012345), 0.123456789012345),
    ("IEEE8B", struct.pack(">d", -1e-7), -1e-7),
    ("FP2", bytes([0b0_10_00100, 0xD2]), 12.34),
    ("FP2", bytes([0b1_11_00000, 5]), -0.005),
    ("FP2", b"\x9f\xfe", None),
    ("FP2", b"\x1f\xff", "inf"),
    ("FP2", struct.pack(">H", 0x8000 | 7999), None),
    ("FP3", bytes([0b1_010_0001, 0xE2, 0x40]), -1234.56),
    ("FP4", bytes([0x80 | 64 + 3, 0b1010_0000, 0, 0]), -5.0),
    ("SHORT", struct.pack("<h", -300), -300),
    ("USHORT", struct.pack("<H", 40_000), 40_000),
    ("INT2", struct.pack(">h", -300), -300),
    ("UINT2", struct.pack(">H", 40_000), 40_000),
    ("LONG", struct.pack("<i", -70_000), -70_000),
    ("LONG", struct.pack("<i", -(2**31)), None),
    ("ULONG", struct.pack("<I", 3_000_000_000), 3e9),
    ("INT4", struct.pack(">i", -70_000), -70_000),
    ("UINT4", struct.pack(">I", 3_000_000_000), 3e9),
    ("INT8", struct.pack(">q", -(2**40)), -(2**40)),
    ("BOOL", b"\xff", -1),
    ("BOOL2", b"\0\1", -1),
    ("BOOL4", bytes(4), 0),
    ("BOOL8", b"\x03", 11000000),
    ("ASCII(8)", b"\xb0C\0stale", "°C"),
    ("SecNano", struct.pack("<II", SECONDS, 500_000_000), "2026-03-01 12:00:00.500000000"),
    ("NSec", struct.pack(">II", SECONDS + 1, 0), "2026-03-01 12:00:01.000000000"),
]


def readings(data):
    (found,) = described(data, timezone="UTC")
    return found.rows.select("ts", "temp").rows(), found.rejected["reason"].to_list() if found.n_rejected else []


def some(*numbers):
    return [(TIMES[n], VALUES[n]) for n in numbers]


def test_every_data_type_has_its_value():
    time = NOON + timedelta(milliseconds=50)
    data = tob1({f"v{n}": type for n, (type, *_) in enumerate(TYPES)}, [(time, b"".join(t[1] for t in TYPES))])

    (found,) = described(data, timezone="UTC")
    assert found.rows.row(0) == (time, 0, *(value for *_, value in TYPES))
    assert (found.meta["station"], found.meta["table"], found.columns[1].unit) == ("pier", "Fast", "degC")


def test_doubles_written_the_wrong_way_round_are_known_by_their_size_in_later_parts_too():
    (plausible_either_way,) = struct.unpack(">d", b"\x40\x34\x80\0\0\0\x10\x40")
    values = [20.5, plausible_either_way]
    data = tob1({"temp": "IEEE8"}, [(time, struct.pack(">d", v)) for time, v in zip(TIMES, values, strict=False)])
    request = readers.Request(Source(path="file", timezone="UTC"), {"temp": Channel(unit="degC")})

    first = readers.read([readers.Piece("file", data[:-20])], request)
    report = first.reports[0]
    tail = readers.Piece("file", data[: report.head] + data[-20:], report.head, report.last_line + 1, report.memo)
    assert [*first.rows["temp"], *readers.read([tail], request).rows["temp"]] == values
    assert "high byte first" in report.warnings[0]


def test_minor_frames_each_have_their_own_time():
    divided = frame(0, 1, is_minor=True) + frame(2, 1, is_minor=True) + empty_minor_frame(8)
    last = frame(4, 2, is_minor=True) + empty_minor_frame(24)
    assert readings(tob3(divided, last, size=48)) == (some(0, 2, 4, 5), [])


def test_a_ring_that_has_come_round_is_read_oldest_first():
    ring = tob3(frame(4, 2, STAMP ^ 0xFFFF), frame(0, 2), frame(2, 2), size=24)
    assert readings(ring) == (some(*range(6)), [])


def test_what_the_card_held_before_is_no_reading():
    old = frame(3, 3, STAMP - 1)
    assert readings(tob3(frame(0, 3), old, bytes(28), b"\xff" * 28)) == (some(0, 1, 2), [])
    assert readings(tob3(frame(0, 3), old, frame(3, 3), old)) == (some(0, 1, 2), ["28 bytes are cut short or damaged"])


def test_a_damaged_frame_is_rejected_and_those_after_it_count():
    data = tob3(frame(0, 1), bytes(20), frame(2, 1), frame(3, 1), frame(4, 1)[:9], size=20)
    assert readings(data) == (some(0, 2, 3), [f"{n} bytes are cut short or damaged" for n in (20, 9)])


def test_tob2_has_no_record_numbers_and_a_frame_has_a_fraction_of_a_second():
    own = frame(0, 2, ticks=250)
    (found,) = described(tob3(own[:8] + own[12:], size=20, format="TOB2", interval="50 MSEC", tick="SecMsec"))
    assert [(ts.microsecond, value) for ts, value in found.rows.rows()] == [(250_000, 20.5), (300_000, 21.0)]


def test_no_record_counts_after_bytes_were_lost():
    records = [(time, struct.pack("<f", 1.5)) for time in TIMES]
    data = tob1({"temp": "IEEE4"}, records)
    assert readings(data[:-64] + data[-52:]) == ([(t, 1.5) for t in TIMES[:2]], ["52 bytes are cut short or damaged"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (tob1({"temp": "FP9"}, []), "line 5: `temp` has the unknown type `FP9`"),
        (tob1({}, []).replace(b'"SECONDS"', b'"S"'), "no time"),
        (tob1({}, []) * 2, "second header"),
        (tob3(size=12), "line 2: it doesn't describe frames"),
        (tob3(frame(0, 1), *(frame(n, 1) for n in range(1, 6)), size=20).replace(b"\x41\xa8", b"\x41"), "out of step"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_for_certain_is_refused(data, cause):
    with pytest.raises(UnreadableError, match=cause):
        described(data)


MIXED = "101,2026,60,2300,1.5,-6999\n101,2026,60,2400,2.5,3\n24,2026,60,2400,9\n10\n101,2026,61,100,3.5,4\n"


def test_each_array_is_a_table_whose_day_may_end_at_2400():
    hourly = [("01 23:00:00", 1.5, None), ("02 00:00:00", 2.5, 3), ("02 01:00:00", 3.5, 4)]
    assert shown(MIXED, "column_5", "column_6", table="101") == hourly
    assert shown(MIXED, "column_5", table="24") == [("02 00:00:00", 9)]
    assert described(MIXED)[0].rejected["text"].to_list() == ["10"]


def test_seconds_are_taken_only_where_they_space_the_rows_evenly():
    def lines(*fields):
        return "".join(f"7,3,2026,60,{1200 + n // 2},{field},1.5\n" for n, field in enumerate(fields))

    assert [time for (time,) in shown(lines(0, 30, 0, 30))] == [f"01 12:0{m}:{s}0" for m in "01" for s in "03"]
    (found,) = described(lines(19.9, 19.97, 20.24, 20.11))
    assert found.rows["column_6"].to_list() == [19.9, 19.97, 20.24, 20.11]
    assert "share their minute" in found.meta["doubts"][0]


@pytest.mark.parametrize("times", [("3,1,12", "3,1,13"), ("60,12,0", "60,13,0"), ("60,1013,1", "61,1009,1")])
def test_other_numbers_after_a_year_are_not_taken_for_a_day_and_a_time(times):
    with pytest.raises(UnreadableError, match="no header"):
        described("".join(f"101,2026,{time},1.5\n" for time in times))


def test_a_source_that_names_the_columns_or_the_time_settles_them():
    line = "101,2026,60,0,1.5\n"
    assert shown(line, "column_5", time=["year", "doy", "hhmm"]) == [("01 00:00:00", 1.5)]
    assert shown(line, "temp", columns=["id", "year", "doy", "hhmm", "temp"]) == [("01 00:00:00", 1.5)]


def test_a_table_that_the_source_does_not_name_is_passed_over_whatever_its_time():
    source = Source(path="file", table="Fast", time="TIMESTAMP", timezone="UTC")
    reading = readers.read([readers.Piece("file", MIXED.encode())], readers.Request(source, {}))
    assert (reading.reports[0].foreign, reading.reports[0].error) == (True, None)


def test_a_card_file_too_large_for_one_batch_is_taken_in_slices(tmp_path, monkeypatch):
    data = tob3(*(frame(n, 1) for n in range(6)), *[bytes(20)] * 30, size=20)
    whole = deliveries.cut
    monkeypatch.setattr(deliveries, "cut", lambda *given, **more: whole(*given[:4], len(tob3()) + 50, **more))
    site = Site(tmp_path, start="2026-03-01T12:00:00Z").configure(source={"sid": None})

    site.write("card.dat", data).run(at="12:55")

    assert site.rows("raw", "sid", "ts", "temp") == [("pier", *pair) for pair in some(*range(6))]
    assert site.rows("deliveries", "n_new", "n_duplicate", "n_rejected") == [(2, 0, 0), (4, 0, 0)]
