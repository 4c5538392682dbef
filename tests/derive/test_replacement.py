"""What is written when some of a table's periods change."""

from collections import Counter

import polars as pl
import pytest

from lakes import answers, problems
from sensorlake.api.project import project_of
from sensorlake.derive import recompute, replacement
from sensorlake.rules.periods import periods
from sensorlake.tables.catalog import DERIVED
from sites import Site, at, minutes

# Four days, of which every seventh hour is warm.
READINGS = minutes("00:00", 4 * 48, lambda i: 25 if i // 2 % 7 == 3 else 10, every=30)


def limited(limit):
    return {"temp": {"unit": "degC", "checks": {"range": {"fail": [0, limit]}}}}


def delivered(site, limit):
    site.configure(cadence="30m", channels=limited(limit)).deliver("a", READINGS).deliver("b", READINGS[:100])
    site.run("4 00:05")
    return site


def files(site):
    return Counter(site.rows("objects", "table"))


@pytest.mark.parametrize("layout", ["packed", "per_device"])
def test_a_threshold_that_moves_some_hours_adds_no_file_and_computes_in_one_go(site, tmp_path, monkeypatch, layout):
    before, commit = files(delivered(site.configure(layout=layout), 30)), site.commit
    past, stretches, compute = answers(site), [], recompute.COMPUTE["hourly"]
    monkeypatch.setitem(recompute.COMPUTE, "hourly", lambda *given: stretches.append(given) or compute(*given))

    site.configure(channels=limited(20)).run("4 00:10")

    assert (files(site), len(stretches)) == (before, 1)
    assert answers(site) == answers(delivered(Site(tmp_path / "fresh"), 20))
    assert answers(site, as_of=commit) == past
    renewed = site.query("hourly", sid="a").filter(pl.col("cutoff") > commit)
    assert renewed["window"].to_list() == [time for time, value in READINGS[::2] if value == 25]
    assert problems(site, reproduce=True) == []


def test_an_amendment_splits_a_large_day_into_its_hours_and_a_small_one_stays_whole(site, monkeypatch):
    delivered(site, 30).deliver("a", [("3 05:00", 11)]).run("4 00:10")
    assert files(site)["refined"] == 4

    monkeypatch.setattr(replacement, "_WORTH_SPLITTING", 0)
    site.deliver("a", [("3 06:00", 12)]).run("4 00:15")

    assert files(site)["refined"] == 3 + 24
    amended = dict(READINGS) | {at("3 05:00"): 11, at("3 06:00"): 12}
    assert site.rows("refined", "ts", "temp", sid="a") == list(amended.items())


def test_a_large_day_that_only_goes_on_keeps_its_earlier_hours_together(site, monkeypatch):
    monkeypatch.setattr(replacement, "_WORTH_SPLITTING", 0)
    site.configure(cadence="30m", channels={"temp": {"unit": "degC", "checks": {"spike": {"fail": 5}}}})
    site.deliver("a", minutes("00:00", 24, 10, every=30)).run("12:05")

    site.deliver("a", minutes("12:00", 2, 10, every=30)).run("13:05")

    # The reading of 11:30 has got its second neighbour.
    assert sorted(site.query("objects").filter(table="refined")["n_records"]) == [2, 2, 22]
    assert site.rows("refined", "temp_qc_spike") == [2, *[1] * 24, 2]


def test_an_hour_that_lies_between_those_of_another_object_is_kept_once(site):
    site.configure(cadence="30m", channels=limited(30))
    for hour, value in enumerate((25, 15, 25)):
        site.deliver("a", minutes(f"{hour}:00", 2, value, every=30)).run(f"{hour + 1}:05")
    site.configure(channels=limited(20)).run("03:10")
    assert files(site)["refined"] == 2

    site.configure(channels=limited(28)).run("03:15")

    assert site.rows("refined", "temp", "temp_qc") == [(value, 1) for value in (25, 25, 15, 15, 25, 25)]
    assert site.rows("hourly", "mean") == [25, 15, 25]


def test_devices_that_are_expected_but_absent_count_towards_a_batch_of_the_network(site):
    for n in range(20):
        site.deliver(f"gone-{n}", [("00:00", 1)])
    site.deliver("a", minutes("00:00", 10, 1, every=60)).run("10:05")
    head = project_of(site.lake).dataset("weather").head()
    later = periods(head.settings, "hour", head.closed[1:])

    # Each hour has one device's mean, and 21 devices to expect.
    assert recompute.first_batch(head, DERIVED["network_hourly"], later, max_rows=4 * 22).height == 4
