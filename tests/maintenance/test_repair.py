"""Whatever is lost or damaged, there is a way back. The expected values are what the lake gave before."""

import shutil
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from sensorlake import SensorlakeError
from sensorlake.model.errors import FullError
from sensorlake.store import LocalStore
from sites import SIGNED, SIGNED_FLAGS, Site, minutes

TABLES = ("raw", "versions", "refined", "hourly", "daily", "network_hourly")


@pytest.fixture(scope="module")
def _lived(tmp_path_factory):
    """With a duplicate, a revision, a held backlog and its copy, a replaced object and a day that is split."""
    site = Site(tmp_path_factory.mktemp("lived"), cadence="10m", lateness_horizon="5h")
    site.configure(channels={"temp": {"unit": "degC", "checks": {"spike": {"fail": 3}}}})
    site.deliver("a", minutes("21:00", 12, every=10)).deliver("b", minutes("21:00", 12, every=10)).run(at="23:10")
    first = site.commit
    site.deliver("a", minutes("22:00", 3, 30.0, every=10)).deliver("b", minutes("21:00", 2, every=10)).run(at="24:10")
    site.deliver("b", minutes("10:00", 3, every=10)).deliver("b", minutes("10:00", 2, every=10)).run(at="24:20")
    return site, first, answers(site), answers(site, as_of=first)


@pytest.fixture
def site(_lived, tmp_path):
    copy = Site(tmp_path / "site", **_lived[0].dataset)
    shutil.copytree(_lived[0].folder, copy.folder, dirs_exist_ok=True)
    copy.now, copy._n_writes = _lived[0].now, 100
    copy.first, copy.before, copy.before_then = _lived[1:]
    return copy


def answers(site, **options):
    return {table: site.query(table, **options).rows() for table in TABLES}


def repair(site, **options):
    return site.lake.repair("weather", **SIGNED, **options)


def outcomes(result):
    return {(each.table, each.outcome) for each in result.mended}


def remove(site, *folders):
    for folder in folders:
        shutil.rmtree(site.folder / folder)


def files(site):
    return {path: path.read_bytes() for path in (site.folder / "lake").rglob("*") if path.is_file()}


def commits(site):
    return sorted((site.folder / "lake/_ledger").rglob("commits/*.jsonl"))


def alarms(site):
    return {finding.kind for finding in site.lake.status()["weather"].findings if finding.alarm}


def test_a_sound_lake_is_left_alone(site):
    before = files(site)

    assert site.cli("repair", "weather", *SIGNED_FLAGS).out == "weather: nothing to repair.\n"
    assert files(site) == before


def test_a_damaged_object_fails_the_run_and_the_status_until_it_is_restored(site):
    path = Path(site.query("objects").filter(table="refined").sort("t0")["uri"][-1])
    sound = path.read_bytes()
    path.write_bytes(sound[:-9])
    site.deliver("a", minutes("23:00", 6, every=10))
    with pytest.raises(SensorlakeError, match="sensorlake repair"):
        site.run(at="25:10")
    assert "sensorlake repair weather" in site.cli("status", "--check").out

    before = files(site)
    rehearsal = site.cli("repair", "weather", *SIGNED_FLAGS, "--dry-run")
    assert ("would be restored: `refined`" in rehearsal.out, rehearsal.status, files(site)) == (True, 0, before)

    assert site.cli("repair", "weather", *SIGNED_FLAGS).status == 0
    assert path.read_bytes() == sound
    assert site.window("23:00", "hourly").n == 6
    assert "failed" not in alarms(site)
    assert site.rows("repairs", "outcome", "table", "by") == [("restored", "refined", "tester")]


def test_every_zone_comes_back_to_the_byte_from_the_inbox_alone(site):
    before = {path: data for path, data in files(site).items() if path.suffix in (".parquet", ".zst")}
    remove(site, "lake/staging", "lake/lake_raw", "lake/lake_refined", "lake/lake_feature")

    result = repair(site)

    assert result.problems == []
    assert {outcome for table, outcome in outcomes(result) if table != "manifests"} == {"restored"}
    assert before.items() <= files(site).items()
    assert (answers(site), answers(site, as_of=site.first)) == (site.before, site.before_then)


def test_an_object_that_comes_out_with_other_bytes_has_a_stand_in_for_the_past(site, monkeypatch):
    from sensorlake.maintenance.repair import damage

    encoded = damage.encoded
    monkeypatch.setattr(damage, "encoded", lambda then, table, rows: encoded(then, table, rows.reverse()))
    remove(site, "lake/lake_raw")
    for path in (site.folder / "lake").rglob("*.hourly.parquet"):
        path.unlink()

    result = repair(site)

    assert result.problems == [] and {("raw", "rebuilt"), ("hourly", "rebuilt")} <= outcomes(result)
    assert (answers(site), answers(site, as_of=site.first)) == (site.before, site.before_then)


def test_what_cannot_be_rebuilt_is_on_record_as_lost_and_later_hours_publish(site):
    remove(site, "lake/lake_raw")
    for path in [*site.inbox.glob("*-0.csv"), *(site.folder / "lake/staging").rglob("*.zst")]:
        path.unlink()

    result = repair(site)
    site.deliver("a", minutes("24:00", 6, every=10)).run(at="25:10")

    assert result.problems == [] and site.lake.verify(reproduce=True)["weather"].problems == []
    assert sum(each.n_lost for each in result.mended if each.table == "raw") == 12
    assert site.rows("hourly", "n", sid="a") == [3, 6]
    assert site.query("raw", sid="b").rows() == [row for row in site.before["raw"] if row[0] == "b"]
    assert "Lost for good" in site.cli("status").out
    moved = site.lake.diff("weather", "hourly", since=site.first, sid="a").filter(
        pl.col("after").is_null(), statistic="n"
    )
    assert moved["cause"].to_list() == ["repair"]
    with pytest.raises(SensorlakeError, match=r"was lost in part.*earliest commit"):
        site.query("raw", as_of=site.first)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:50])])
@pytest.mark.parametrize("which", [-1, 2])
def test_a_commit_is_written_again_from_the_checkpoint(site, harm, which):
    path = commits(site)[which]
    sound = path.read_bytes()
    harm(path)

    assert which > 0 or alarms(site) == {"damaged"}
    assert (outcomes(repair(site)), path.read_bytes()) == ({("commits", "restored")}, sound)


def test_a_last_commit_that_no_checkpoint_has_is_set_aside_and_its_work_is_done_again(site):
    commits(site)[-1].write_bytes(b"")
    shutil.rmtree(next((site.folder / "lake/_ledger").rglob("checkpoints")))

    result = repair(site)

    assert (outcomes(result), result.problems) == ({("commits", "lost")}, [])
    assert site.query("raw").rows() == site.before["raw"] and site.query("amendments").filter(status="pending").height
    assert len(list((site.folder / "lake/_ledger").rglob("damaged/*"))) == 1


def test_an_earlier_commit_that_no_checkpoint_has_needs_a_backup(site):
    commits(site)[1].write_bytes(b"")
    shutil.rmtree(next((site.folder / "lake/_ledger").rglob("checkpoints")))
    before = files(site)

    ended = site.cli("repair", "weather", *SIGNED_FLAGS)

    assert (ended.status, "0000000002.jsonl" in ended.err, "backup" in ended.err) == (1, True, True)
    assert files(site) == before


def test_a_full_disk_is_freed_by_expire(site):
    class Quota(LocalStore):
        def _fits(self, key, data):
            if len(data) + sum(entry.size for entry in self.entries("")) > self.size:
                raise FullError(f"{key} can't be written: No space left on device.")

        def create(self, key, data):
            self._fits(key, data), super().create(key, data)

        def replace(self, key, data):
            self._fits(key, data), super().replace(key, data)

    site.store = disk = Quota(site.folder / "lake")
    disk.size = sum(entry.size for entry in disk.entries(""))
    site.deliver("a", minutes("24:00", 1))
    with pytest.raises(FullError):
        site.run(at="25:10")
    assert "failed" in alarms(site)

    site.configure(retention={"history": "1m", "staging": "1m"})
    site.now += 2 * (site.now - site.now.replace(day=1))
    freed = site.lake.expire(grace="0s")["weather"]

    assert freed.bytes_deleted > 0 and freed.n_waiting == 0
    assert (
        site.query("hourly")
        .drop("cutoff", "cutoff_ts")
        .equals(
            pl.DataFrame(site.before["hourly"], site.query("hourly").schema, orient="row").drop("cutoff", "cutoff_ts")
        )
    )


def test_a_sound_lake_is_read_only_once(site):
    reads = Counter()

    class Counting(LocalStore):
        def read(self, key, *span):
            reads[key] += 1
            return super().read(key, *span)

    site.store = Counting(site.folder / "lake")
    assert repair(site).mended == []
    first_commit = min(key for key in reads if "/commits/" in key)
    assert {n for key, n in reads.items() if key.startswith("lake_raw") or key == first_commit} == {1}
