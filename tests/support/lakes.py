"""Small lakes with a history, and what it means for two of them to be the same."""

import shutil
from copy import deepcopy

import pytest

from sites import SIGNED, Site, at, minutes

CHANNELS = {"temp": {"unit": "degC", "checks": {"spike": {"suspect": 3, "fail": 8}}}}
VALUES = ("raw", "refined", "hourly", "daily", "network_hourly", "network_daily")


def answers(site, tables=VALUES, **options):
    """The rows of each table, without the cut-offs, which depend on how the commits fell."""
    lake = site.lake
    return {
        table: lake.query("weather", table, **options).drop("cutoff", "cutoff_ts", strict=False).rows()
        for table in tables
    }


def problems(site, **options):
    return [problem.text for problem in site.lake.verify(**options)["weather"].problems]


def files(site):
    lake = site.folder / "lake"
    return sorted(path for path in lake.rglob("*") if path.is_file())


def compact(site, time=None, **options):
    site.now = at(time or site.now)
    return site.lake.compact(**options)["weather"]


def expire(site, time=None, **options):
    site.now = at(time or site.now)
    return site.lake.expire(**options)["weather"]


def lived_in(folder):
    """Two days in several objects each, with a duplicate, a revision, a retraction and an amendment that is held."""
    site = Site(folder, channels=CHANNELS, lateness_horizon="6h")
    site.deliver("a", minutes("09:00", 90)).deliver("b", minutes("09:00", 30)).run("11:05")
    site.deliver("a", minutes("10:00", 120, lambda i: 16 + i / 10)).deliver("a", minutes("09:05", 1, 12)).run("12:05")
    site.deliver("b", minutes("09:00", 30)).deliver("c", minutes("1 09:00", 5), "wrong.csv")
    site.deliver("a", minutes("1 09:00", 30)).run("1 10:05")
    site.lake.retract("weather", path="inbox/wrong.csv", **SIGNED)
    site.deliver("a", minutes("1 23:00", 30)).deliver("b", minutes("09:30", 10)).run("2 00:05")
    return site


def clone(site, folder):
    """A copy that has a life of its own."""
    twin = deepcopy(site)
    shutil.copytree(site.folder, folder)
    twin.folder, twin.inbox = folder, folder / "inbox"
    return twin


@pytest.fixture(scope="session")
def _lived_in(tmp_path_factory):
    return lived_in(tmp_path_factory.mktemp("lived") / "site")


@pytest.fixture
def lived(_lived_in, tmp_path):
    return clone(_lived_in, tmp_path / "lived")
