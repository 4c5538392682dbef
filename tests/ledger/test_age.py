"""Work follows what it touches, and the caches that make it so hide nothing."""

import shutil
from collections import Counter
from datetime import timedelta
from unittest import mock

import polars as pl
import pytest

from sensorlake.ledger import log, ranges
from sensorlake.ledger.checkpoint import Checkpoints, unpack
from sensorlake.ledger.commit import parquet_bytes
from sensorlake.ledger.history import History
from sensorlake.store import LocalStore
from sensorlake.store.inbox import Inbox
from sites import SIGNED, Site, at, lines, minutes

PREFIX = "_ledger/test/weather"
CHANNELS = {"temp": {"unit": "degC", "checks": {"range": {"fail": [-50, 50]}}}, "rh": {"unit": "percent"}}
# The weeks of the ledger begin on Thursdays.
EDGE = at("4 00:00")


class Counting(LocalStore):
    """The bytes read and written of each file."""

    def __init__(self, site):
        super().__init__(site.folder / "lake")
        self.got, self.put, site.store = Counter(), Counter(), self

    def read(self, key, start=0, end=None):
        data = super().read(key, start, end)
        self.got[key] += len(data)
        return data

    def replace(self, key, data):
        self.put[key] += len(data)
        super().replace(key, data)


def under(counts, folder):
    return {key: n for key, n in counts.items() if folder in key}


def readings(start, hours, temp=10, rh=50):
    return [(start + timedelta(minutes=10 * i), temp, rh) for i in range(6 * hours)]


def aged(folder, n_weeks):
    """`a` fails across the first week's edge, loses `rh` two weeks on, and reports until the end. `b` falls silent."""
    site = Site(folder, cadence="10m", channels=CHANNELS)
    site.deliver("a", readings(EDGE - timedelta(hours=2), 4, temp=99)).deliver("b", readings(EDGE, 2))
    for week in range(1, n_weeks + 1):
        site.deliver("a", readings(EDGE + timedelta(weeks=week), 3, rh=50 if week == 1 else None))
    site.run(EDGE + timedelta(weeks=n_weeks, hours=3, minutes=10))
    return site


@pytest.fixture(scope="module")
def lakes(tmp_path_factory):
    return [aged(tmp_path_factory.mktemp("aged") / "site", n_weeks) for n_weeks in (10, 30)]


@pytest.fixture
def old(lakes, tmp_path):
    site = Site(tmp_path / "site", cadence="10m", channels=CHANNELS)
    shutil.copytree(lakes[0].folder, site.folder, dirs_exist_ok=True)
    site.now, site._n_writes = lakes[0].now, 100
    return site


def troubles(site):
    found = site.lake.status()["weather"].findings
    return {(each.kind, each.sid, each.channel): (each.start, each.end) for each in found if each.alarm}


def summaries(site):
    return site.folder / "lake" / PREFIX / "checkpoints/summaries"


@pytest.mark.parametrize(
    "ask", [lambda lake: lake.status(), lambda lake: lake.metrics(), lambda lake: lake.query("weather", "gaps")]
)
def test_three_times_the_history_takes_no_more_files(lakes, ask):
    young, older = (Counting(site) for site in lakes)

    for site in lakes:
        ask(site.lake)

    tables = [Counter(key.split("/")[-2] for key in under(store.got, "/checkpoints/")) for store in (young, older)]
    assert tables[0] == tables[1] and tables[1]["readings"] == 1


def test_metrics_list_the_inbox_no_more_often_than_status(old):
    with mock.patch.object(Inbox, "entries", autospec=True, side_effect=Inbox.entries) as entries:
        old.lake.status()
        once = entries.call_count
        old.lake.metrics()

    assert entries.call_count == 2 * once > 0


def test_old_troubles_stay_in_sight(lakes):
    for site in lakes:
        assert troubles(site) == {
            ("gap", "b", None): (EDGE + timedelta(hours=2), None),
            ("stopped", "a", "rh"): (EDGE + timedelta(weeks=2), None),
            ("failing", "a", "temp"): (EDGE - timedelta(hours=2), EDGE + timedelta(hours=2)),
        }


@pytest.mark.parametrize("ends_in_checkpoint", [True, False])
def test_a_backlog_into_an_old_week_shows_at_once_and_not_in_the_past(old, ends_in_checkpoint):
    before, then = old.query("gaps"), old.commit
    old.deliver("b", readings(EDGE + timedelta(weeks=3), 1))

    with mock.patch.object(log.Ledger, "checkpoint", log.Ledger.checkpoint if ends_in_checkpoint else lambda _: None):
        old.run(accept_late=True, **SIGNED)

    assert troubles(old)["gap", "b", None] == (EDGE + timedelta(weeks=3, hours=1), None)
    assert old.query("gaps", as_of=then).equals(before)


def test_a_slow_cadence_that_is_recorded_later_closes_old_gaps(old):
    old.lake.device_set("weather", "a", at=at("00:00"), cadence="7d", **SIGNED)

    assert old.rows("gaps", "start", "end", "status", sid="a") == [
        (at("00:00"), EDGE - timedelta(hours=2), "ended")
    ] + [
        (start, start + timedelta(hours=hours), "filled")
        for start, hours in [(EDGE + timedelta(hours=2), 166)]
        + [(EDGE + timedelta(weeks=week, hours=3), 165) for week in range(1, 10)]
    ]


def test_old_troubles_follow_a_channel_to_its_new_name(old):
    old.configure(channels={"air": CHANNELS["temp"] | {"was": ["temp"]}, "wet": CHANNELS["rh"] | {"was": ["rh"]}}).run()

    assert {("stopped", "a", "wet"), ("failing", "a", "air")} <= troubles(old).keys()


def test_lost_summaries_change_no_answer(old):
    answers = lambda: (old.lake.status(), old.query("gaps").rows(), old.query("flagged").rows())  # noqa: E731
    before = answers()

    shutil.rmtree(summaries(old))

    assert answers() == before


def test_verify_holds_a_summary_against_the_commits(old):
    assert old.lake.verify()["weather"].problems == []
    header, body = unpack((summaries(old) / "presence").read_bytes())

    files = Checkpoints(LocalStore(old.folder / "lake"), PREFIX)
    files._write("summaries/presence", header, parquet_bytes(pl.read_parquet(body).filter(sid="a")))

    (problem,) = old.lake.verify()["weather"].problems
    assert "summaries/presence differs from the commits" in str(problem)


def test_one_more_hour_writes_no_summary(old):
    store = Counting(old.deliver("a", readings(EDGE + timedelta(weeks=10, hours=3), 1)))

    assert old.run(old.now + timedelta(hours=1)).n_deliveries == 1

    assert under(store.put, "/readings/") and not under(store.put, "/summaries/")


@pytest.fixture
def many(site, monkeypatch):
    """100 files, of which a range holds at most 8."""
    monkeypatch.setattr(ranges, "MAX_ROWS", 8)
    for n in reversed(range(100)):
        site.deliver("a", minutes(at("00:00") + timedelta(minutes=n), 1), f"{n:03d}.csv")
    site.run("00:00")
    return site


@pytest.mark.parametrize("is_rotated", [False, True])
def test_a_run_reads_and_writes_only_the_ranges_of_files_that_changed(many, is_rotated):
    for path in sorted(many.inbox.iterdir())[30:] if is_rotated else ():
        path.unlink()
    store = Counting(many.append("005.csv", lines("b", minutes("00:05", 1))).deliver("c", minutes("00:00", 1), "x.csv"))

    assert many.run().n_deliveries == 2

    assert many.rows("deliveries", "n_rows", "n_duplicate")[-2:] == [(1, 0), (1, 0)]
    assert len(list((many.folder / "lake" / PREFIX / "checkpoints/files").iterdir())) == 25
    # The inbox ends in the middle of a range, once it has been rotated.
    assert (len(under(store.got, "/files/")), len(under(store.put, "/files/"))) == (2 + is_rotated, 2)


def test_a_run_with_nothing_to_do_reads_no_record_of_files(many):
    store = Counting(many)

    assert many.run().n_deliveries == 0

    assert not under(store.got, "/files/") and not store.put.keys() - under(store.put, "/notes/").keys()


def test_a_reader_finds_its_range_after_another_writer_has_split_it(many):
    store = LocalStore(many.folder / "lake")
    history = History(store, PREFIX, Checkpoints(store, PREFIX).read_root())
    for n in range(20):
        many.deliver("b", minutes(at("00:00") + timedelta(minutes=n), 1), f"005-{n}.csv")
    many.run()

    found = pl.concat(history.shard("files", shard) for shard in history.checkpoint.in_order("files"))

    assert found["path"].to_list() == [f"inbox/{n:03d}.csv" for n in range(100)] and not history.rebuilt


def test_lost_ranges_are_rebuilt_and_no_file_is_taken_twice(many):
    shutil.rmtree(many.folder / "lake" / PREFIX / "checkpoints/files")

    assert many.append("050.csv", lines("b", minutes("00:05", 1))).run().n_deliveries == 1

    assert many.run().n_deliveries == 0 and many.lake.verify()["weather"].problems == []


def test_a_commit_is_restored_from_many_ranges(many):
    many.deliver("b", minutes("00:00", 1)).run()
    path = many.folder / "lake" / PREFIX / "commits/0000000002.jsonl"
    whole = path.read_bytes()
    path.unlink()

    many.lake.repair("weather", **SIGNED)

    assert b"inbox/099.csv" in whole and path.read_bytes() == whole


def test_importing_a_device_reads_no_rows_of_the_others(site):
    site.deliver("a", minutes("00:00", 120)).run("00:00")
    store = Counting(site.deliver("b", minutes("00:00", 120)))

    assert site.run().n_deliveries == 1

    assert not under(store.got, "lake_raw/")


def test_large_commits_do_not_pile_up_in_memory(site, monkeypatch):
    monkeypatch.setattr(log, "_CHECKPOINT_ROWS", 50)
    held, commit = [], log.Ledger.commit

    def watched(*arguments):
        head = commit(*arguments)
        held.append(sum(rows.height for each in head.tail for rows in each.frames.values()))
        return head

    monkeypatch.setattr(log.Ledger, "commit", watched)
    site.deliver("a", minutes("00:00", 30, every=60)).run("2 00:00")

    assert len(held) > 4 and max(held) < 50
