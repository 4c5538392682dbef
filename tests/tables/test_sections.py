"""One device among many is read by ranges."""

import hashlib
import io
import json
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from lakes import clone, problems
from sensorlake.model.errors import DamagedError
from sensorlake.store import LocalStore, open_store
from sensorlake.tables.storage import sections
from servers import FailingStore
from sites import SIGNED, Site, at

DEVICES = [f"d{n:03d}" for n in range(320)]
READINGS = pl.DataFrame({"sid": DEVICES}).join(
    pl.DataFrame({"ts": pl.datetime_range(at("09:00"), at("12:59"), "1m", eager=True)}), how="cross"
)
READINGS = READINGS.sort("sid", "ts").with_columns(temp=np.random.default_rng(1).random(READINGS.height))


class MeteredStore(FailingStore):
    """Keeps the size of each read of an object."""

    def __init__(self, real):
        super().__init__(real)
        self.sizes = []

    def read(self, key, start=0, end=None):
        data = super().read(key, start, end)
        self.sizes += [len(data)] * key.startswith("lake_")
        return data


@pytest.fixture(scope="module", autouse=True)
def _small_sections():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sections, "_FEWEST_ROWS", 2000)
        yield


@pytest.fixture(scope="module")
def _crowded(tmp_path_factory, _small_sections):
    site = Site(tmp_path_factory.mktemp("crowded") / "site")
    site.write("all.csv", READINGS.rename({"ts": "time"}).write_csv(datetime_format="%F %T")).run("13:05")
    return site


@pytest.fixture
def crowded(_crowded, tmp_path):
    return clone(_crowded, tmp_path / "crowded")


def stored(site, table):
    (path,) = (site.folder / "lake").rglob(f"*.{table}.parquet")
    return path


def listed(data):
    return json.loads(pq.read_metadata(io.BytesIO(data)).metadata[b"sensorlake.sections"])


def test_one_devices_hour_takes_two_requests_and_under_a_tenth_of_the_bytes(crowded, location):
    local, store = LocalStore(crowded.folder / "lake"), open_store(location, crowded.folder)
    for entry in local.entries(""):
        store.create(entry.key, local.read(entry.key))
    expected = READINGS.filter(pl.col("ts").dt.hour() == 10, sid="d123")

    for table in ("raw", "refined"):
        crowded.store = MeteredStore(store)
        found = crowded.rows(table, "sid", "ts", "temp", sid="d123", start=at("10:00"), end=at("11:00"))
        assert found == expected.rows()
        assert len(crowded.store.sizes) == 2
        assert sum(crowded.store.sizes) < stored(crowded, table).stat().st_size / 10


@pytest.mark.parametrize("sids", [["d000"], ["d319"], ["d009", "d010", "d200"], ["d0095", "e"], DEVICES[::7], DEVICES])
def test_any_devices_read_as_they_were_delivered(_crowded, sids):
    expected = READINGS.filter(pl.col("sid").is_in(sids))

    for table in ("raw", "refined"):
        assert _crowded.query(table, sid=sids).select(expected.columns).equals(expected)


def test_the_footer_lists_every_row_and_byte_as_the_format_says(_crowded):
    data = stored(_crowded, "refined").read_bytes()
    found, sids = listed(data), pq.read_table(io.BytesIO(data))["sid"].to_pylist()

    assert len(found) == 32
    assert (found[0][2], found[-1][3]) == (0, len(sids))
    assert (found[0][4], found[-1][5]) == (4, len(data) - 8 - pq.read_metadata(io.BytesIO(data)).serialized_size)
    assert all((one[3], one[5]) == (other[2], other[4]) and one[1] < other[0] for one, other in pairwise(found))
    for first, last, row, row_end, offset, offset_end, digest in found:
        assert (first, last) == (sids[row], sids[row_end - 1])
        assert digest == hashlib.sha256(data[offset:offset_end]).hexdigest()


@pytest.mark.parametrize("place", ["section", "footer", "cut short"])
def test_damage_to_what_is_read_is_noticed(crowded, place):
    path = stored(crowded, "refined")
    data = bytearray(path.read_bytes())
    data[listed(data)[0][5] - 50 if place == "section" else -200] ^= 1
    path.write_bytes(data[:-300] if place == "cut short" else data)

    with pytest.raises(DamagedError, match=path.name):
        crowded.query("refined", sid="d000")


def test_damage_to_another_device_changes_no_answer_and_is_found_and_mended(crowded):
    path = stored(crowded, "refined")
    data = bytearray(whole := path.read_bytes())
    data[listed(data)[0][5] - 50] ^= 1
    path.write_bytes(data)

    assert crowded.rows("refined", "sid", "ts", "temp", sid="d300") == READINGS.filter(sid="d300").rows()
    assert [path.name in text for text in problems(crowded)] == [True]
    crowded.lake.repair("weather", **SIGNED)
    assert path.read_bytes() == whole
