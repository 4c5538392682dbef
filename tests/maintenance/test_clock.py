"""A clock that leaps. The expected values are those of a twin whose clock was always right."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from sensorlake import SensorlakeError
from sensorlake.model.errors import FullError
from sensorlake.store import LocalStore
from sites import SIGNED, SIGNED_FLAGS, Site, at, minutes

CHANNELS = {"temp": {"unit": "degC", "checks": {"spike": {"fail": 3}}}}
RETENTION = {"lake_raw": "20d", "lake_refined": "20d", "lake_feature": "20d", "staging": "20d"}


def begun(folder, **settings):
    site = Site(folder, cadence="10m", channels=CHANNELS, **settings)
    site.deliver("a", minutes("20:00", 12, every=10)).run(at="22:10")
    return site


def published(site):
    tables = ("raw", "refined", "hourly", "daily", "network_hourly", "network_daily", "gaps", "amendments", "windows")
    return {table: site.query(table).drop("cutoff", "cutoff_ts", "closed_ts", strict=False).rows() for table in tables}


def kinds(site):
    return {finding.kind for finding in site.lake.status()["weather"].findings if finding.alarm}


@pytest.mark.parametrize("grace", ["7d", "0s"])
def test_a_leap_is_noticed_and_undone_with_the_expiry_that_it_caused(tmp_path, grace):
    site, twin = (begun(tmp_path / name, retention=RETENTION, grace=grace) for name in ("site", "twin"))
    sane = site.commit
    for each in (site, twin):
        each.deliver("a", minutes("22:00", 6, every=10))
    site.run(at="60 23:10")
    site.lake.expire()
    assert site.query("raw").is_empty()
    for each in (site, twin):
        each.deliver("a", minutes("23:00", 12, every=10))
    assert "ahead of the clock" in " ".join(site.run(at="25:10").warnings) and "clock" in kinds(site)
    leapt = site.commit

    site.now = at("25:20")
    ended = site.cli("repair", "weather", *SIGNED_FLAGS)
    twin.run(at="25:20")

    assert (ended.status, kinds(site), site.commit > leapt) == (0, set(), True), ended
    assert published(site) == published(twin)
    assert site.query("commits")["ts"].is_sorted() and site.query("commits")["ts"].max() == at("25:20")
    assert site.query("raw", as_of=at("25:00")).equals(site.query("raw", as_of=sane))
    assert site.query("raw", as_of=at("25:15")).equals(site.query("raw", as_of=leapt))
    assert site.query("deliveries")["received_ts"].max() == at("25:10")

    for each in (site, twin):
        each.deliver("a", minutes("25:00", 6, every=10)).run(at="26:10")
        each.lake.expire()
    assert published(site) == published(twin)
    assert site.lake.verify(reproduce=True)["weather"].problems == []


def test_a_lake_that_began_under_the_wrong_clock_is_repaired_too(tmp_path):
    site, twin = Site(tmp_path / "site", cadence="10m", channels=CHANNELS), begun(tmp_path / "twin")
    site.deliver("a", minutes("20:00", 12, every=10)).run(at="9 22:10")
    site.now = at("22:10")

    site.lake.repair("weather", **SIGNED)

    assert published(site) == published(twin)


def test_repair_refuses_when_the_readings_say_that_this_clock_is_the_wrong_one(tmp_path):
    site = begun(tmp_path)
    site.now, before = at("03:00"), site.commit

    with pytest.raises(SensorlakeError, match="this clock is behind"):
        site.lake.repair("weather", **SIGNED)
    assert site.commit == before


def test_a_leap_alone_removes_nothing_until_a_reading_or_a_person_bears_it_out(tmp_path):
    """A clock that is set to the past is a replay, so this lake lives in the future."""
    day = datetime(datetime.now(UTC).year + 2, 3, 1, tzinfo=UTC)
    site = Site(tmp_path / "site", start=day.isoformat(), end=(day + timedelta(40)).isoformat(), cadence="10m")
    site.configure(retention=RETENTION, grace="0s").deliver("a", minutes(day, 6)).run(at=day + timedelta(hours=2))
    site.run(at=day + timedelta(30))

    ended = site.cli("expire")

    assert "29 days on the clock left out" in ended.out and site.query("raw").height == 6
    twin = Site(tmp_path / "twin", **site.dataset)
    shutil.copytree(site.folder, twin.folder, dirs_exist_ok=True)
    twin.now = site.now
    assert twin.lake.expire(trust_clock=True)["weather"].n_deleted and twin.query("raw").is_empty()
    site.deliver("a", minutes(site.now, 1)).run()
    assert site.lake.expire()["weather"].n_deleted and site.query("raw").height == 1


def test_on_a_full_disk_a_trusted_clock_deletes_what_has_had_its_grace(tmp_path):
    class Full(LocalStore):
        """Until an object goes."""

        is_full = True

        def create(self, key, data):
            if self.is_full:
                raise FullError(f"{key} can't be written: No space left on device.")
            super().create(key, data)

        def delete(self, key):
            self.is_full &= not key.endswith(".parquet") or key.startswith("_ledger")
            super().delete(key)

    day = datetime(datetime.now(UTC).year + 2, 3, 1, tzinfo=UTC)
    site = Site(tmp_path / "site", start=day.isoformat(), end=(day + timedelta(1)).isoformat(), cadence="10m")
    site.configure(retention=RETENTION, grace="7d").deliver("a", minutes(day, 6)).run(at=day + timedelta(2))
    site.now = day + timedelta(30)
    n_recorded = site.lake.expire(trust_clock=True)["weather"].n_recorded
    site.now, site.store = day + timedelta(60), Full(site.folder / "lake")

    assert site.lake.expire(trust_clock=True)["weather"].n_deleted >= n_recorded > 0
    assert not list(site.folder.glob("lake/lake_raw/**/*.parquet"))
