"""The formats of loggers and agencies from `init` to the lake: whole, growing, sent twice, damaged, and real."""

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sensorlake
from loggers import FILES, PAIRS, described
from sensorlake import readers, settings
from sensorlake.model.errors import UnreadableError
from sensorlake.onboarding.proposal import propose
from sensorlake.readers.inspection import facts
from sites import SHARED, Site, needs_samples

DOCUMENTS = ("WaterML 1", "WaterML 2", "USGS GeoJSON")
SECOND_SET = SHARED / "corpus" / "second-set"
REAL = ["tob1_full10.dat", "tob3_long19.dat", "smet_131.smet", "zrxp_05BJ004.zrx", "waterml_usgs.xml"]
REAL += ["icartt_test.ict", "nasa_ames_1001.na", "tomst_tms4.csv", "cr10x_solar.dat"]


def read_as_init_would(home, path):
    propose(home, path, timezone="UTC").write()
    (dataset,) = settings.load(home / settings.FILE_NAME, lambda _: ()).datasets.values()
    bounds = {"start": dataset.start, "end": dataset.end, "stamp_end": dataset.stamp == "end"}
    request = readers.Request(dataset.sources[0], dataset.channels, dataset.time_unit, **bounds)
    reading = readers.read([readers.Piece(str(path), path.read_bytes())], request)
    assert (reading.reports[0].error, reading.rejected.height) == (None, 0)
    return reading.rows


@pytest.mark.parametrize("format", FILES)
def test_init_writes_settings_that_read_it(tmp_path, format):
    (path := tmp_path / "pier.dat").write_bytes(FILES[format][0])
    assert sensorlake.inspect(path).format == format
    rows = read_as_init_would(tmp_path, path)
    assert rows.select("sid", "ts", rows.columns[4]).rows() == [("pier", *pair) for pair in PAIRS]


@pytest.mark.parametrize("format", [name for name in FILES if name not in ("ICARTT", "WaterML 2")])
def test_a_file_that_grows_and_is_sent_again_gives_each_reading_once(tmp_path, format):
    data, header = FILES[format]
    site = Site(tmp_path, start="2026-03-01T12:00:00Z", channels={"temp": {"unit": "degC", "from": header}})
    site.configure(source={"sid": {"value": "pier"}})

    site.write("a.dat", data[:-27]).run(at="12:55")
    site.append("a.dat", data[-27:]).write("b.dat", data).run(at="12:56")

    assert site.rows("raw", "ts", "temp") == PAIRS
    deliveries = site.query("deliveries").filter(status="ingested")
    assert (deliveries["n_new"].sum(), deliveries["n_revised"].sum(), deliveries["n_rejected"].sum()) == (6, 0, 0)
    assert deliveries["n_duplicate"].sum() == 6, "the grown file delivers only its tail"


@pytest.mark.parametrize("format", [name for name in FILES if name not in DOCUMENTS])
def test_a_file_read_in_its_smallest_parts_gives_the_same_readings(format):
    data, header = FILES[format]
    source = settings.Source(path="f", timezone="UTC", sid={"value": "pier"})
    request = readers.Request(source, {"temp": settings.Channel(**{"unit": "degC", "from": header})})
    found, start, last = [], 0, None
    for end in sorted({readers.framing(data).whole(data[:size]) for size in range(len(data) + 1)} - {0}):
        piece = readers.Piece("f", data[:end])
        if last:
            piece = readers.Piece("f", data[: last.head] + data[start:end], last.head, last.last_line + 1, last.memo)
        reading = readers.read([piece], request)
        assert (reading.reports[0].error, reading.rejected.height) == (None, 0)
        found += reading.rows.select("ts", "temp").rows()
        start, last = (end, reading.reports[0]) if found else (0, None)
    assert found == PAIRS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("format", [name for name in FILES if not name.startswith("TOB")])
def test_text_saved_on_windows_reads_the_same(format, encoding):
    data, header = FILES[format]
    (found,) = described(data.decode().replace("\n", "\r\n").encode(encoding), timezone="UTC")
    assert found.rows.select("ts", header).rows() == PAIRS


@given(st.sampled_from(list(FILES)), st.data())
def test_a_damaged_file_is_read_or_refused(format, draws):
    data = bytearray(FILES[format][0])
    for _ in range(draws.draw(st.integers(1, 3))):
        at = draws.draw(st.integers(0, len(data)))
        splinter = st.sampled_from([b"", b"\n", b",", b"#", b"nan", b"9" * 20, b"-1", b"\0"]) | st.binary(max_size=2)
        data[at : at + draws.draw(st.integers(0, 9) | st.just(len(data)))] = draws.draw(splinter)
    try:
        described(bytes(data))
    except UnreadableError as error:
        assert "the parser failed" not in str(error)


@needs_samples
@pytest.mark.parametrize("name", REAL)
def test_a_real_file_has_its_known_rows_times_and_sum(tmp_path, name):
    known = json.loads((SECOND_SET / "FACTS.json").read_text())["files"][name]
    found = facts(sensorlake.inspect(SECOND_SET / name))

    assert (found["rows"], found["rejected"]) == (known["data_rows"], 0)
    assert [found[edge].rstrip("Z0") for edge in ("earliest", "latest")] == [
        known[edge].rstrip("Z0") for edge in ("earliest", "latest")
    ]
    column = (known["column"]["non_missing"], pytest.approx(known["column"]["sum"]))
    assert column in [(each["count"], each.get("sum")) for each in found["columns"]]
    rows = read_as_init_would(tmp_path, SECOND_SET / name)
    assert column[1] in rows.select(pl.col(pl.Float64).sum()).row(0)


@needs_samples
@pytest.mark.parametrize("name", ["tob1_full10", "tob3_long19"])
def test_a_real_binary_table_equals_its_conversion_to_text(name):
    binary, text = (sensorlake.inspect(SECOND_SET / f"{name}{end}") for end in (".dat", ".as-toa5.dat"))
    assert (binary.meta, binary.columns) == (text.meta, text.columns)
    # The conversion took TOB1's doubles the wrong way round. The logger's program makes them 1.1 times `rand`.
    doubles = ["temp(3)", "temp_Avg(3)"] if name == "tob1_full10" else []
    assert binary.rows["temp(3)"].to_list() == pytest.approx((binary.rows["rand"] * 1.1).to_list(), rel=1e-6)
    for column in text.rows.drop(doubles):
        own = binary.rows[column.name]
        if column.dtype == pl.Float64:
            assert own.to_numpy() == pytest.approx(column.to_numpy(), rel=1e-6, nan_ok=True)
        else:
            assert own.equals(column) or own.str.to_datetime().equals(column.str.to_datetime())


def test_readings_that_are_years_apart_are_published(tmp_path):
    site = Site(tmp_path, cadence="900000m", start="2026-03-01T00:00:00Z")
    site.deliver("pier", [("09:00", 1.5)]).run(at=site.now.replace(day=2, hour=1))
    assert site.query("daily").height == 1
