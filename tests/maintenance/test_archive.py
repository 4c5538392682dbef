"""What only `--as-of` reads is put away after the grace period, and reads as before."""

import io
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pytest
import zstandard

from lakes import answers, clone, compact, expire, files, problems
from sensorlake.ledger import Change, packs
from sensorlake.maintenance.archive import archive
from sensorlake.maintenance.sweep import stored_files
from sensorlake.model.errors import ConflictError, DamagedError, ExpiredError, StoreError
from sensorlake.store import LocalStore, open_store
from servers import WRITES, FailingStore
from sites import SIGNED, Site, at, minutes

N_RUNS, TABLES = 6, ("raw", "refined", "hourly")
LATER = "9 00:00"


@pytest.fixture(scope="module", autouse=True)
def _small_packs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packs, "N_COMMITS", 8)
        yield


@pytest.fixture(scope="module")
def _grown(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("grown") / "site", cadence="10m")
    for hour in range(N_RUNS):
        for sid in "abcdefghij":
            site.deliver(sid, minutes(f"{hour}:00", 6, every=10))
        site.run(f"{hour + 1}:05")
    compact(site, "1 12:00")
    site.commits = (4, 19, site.commit - 1)
    site.past = past(site)
    return site


@pytest.fixture
def grown(_grown, tmp_path):
    return clone(_grown, tmp_path / "grown")


@pytest.fixture
def archived(grown):
    expire(grown, LATER)
    return grown


def past(site):
    return [answers(site, TABLES, as_of=commit) for commit in site.commits]


def contents(site):
    """Without the caches, which don't grow with every run."""
    lake = site.folder / "lake"
    return {str(path.relative_to(lake)): path.read_bytes() for path in files(site) if "checkpoints" not in path.parts}


def archive_of(site, zone):
    (path,) = (site.folder / "lake" / zone).rglob("*.tar.zst")
    return path


def unpacked(path):
    with tarfile.open(fileobj=io.BytesIO(zstandard.decompress(path.read_bytes()))) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def test_a_lake_grown_by_the_hour_halves_its_bytes_and_keeps_every_one_for_other_tools(grown):
    before, n_commits = contents(grown), grown.commit

    result, after = expire(grown, LATER), contents(grown)

    kinds = Counter(key.split("/")[0] for key in after)
    assert [kinds[zone] for zone in ("staging", "lake_raw", "lake_refined", "lake_feature")] == [2 * N_RUNS, 3, 3, 5]
    assert sum(map(len, after.values())) == sum(map(len, before.values())) - result.bytes_saved
    assert sum(map(len, after.values())) < sum(map(len, before.values())) / 2
    for zone in ("lake_raw", "lake_refined", "lake_feature"):
        after |= unpacked(archive_of(grown, zone))
    commits = [key for key in before if "/commits/" in key]
    assert all(after[key] == data for key, data in before.items() if key not in commits)
    lines = [zstandard.decompress(data) for key, data in after.items() if "/packs/" in key]
    assert b"".join([*lines, *(after[key] for key in commits[1:])]) == b"".join(before[key] for key in commits)
    assert (grown.commit, expire(grown).n_archived) == (n_commits, 0)


def test_the_past_reads_as_before_with_and_without_checkpoints_and_the_lake_goes_on(archived):
    assert past(archived) == archived.past
    assert problems(archived, reproduce=True) == []

    shutil.rmtree(archived.folder / "lake/_ledger/test/weather/checkpoints")

    assert past(archived) == archived.past
    assert archived.query("raw", as_of=at("02:30")).height == 2 * 60
    archived.deliver("a", minutes("8 22:00", 1)).run()
    assert archived.query("refined").height == N_RUNS * 60 + 1


def test_it_works_on_s3(grown, moto):
    grown.store = open_store(f"{moto}/lake", grown.folder)
    for key, data in contents(grown).items():
        grown.store.create(key, data)

    assert expire(grown, LATER).n_archived > 2 * 3 * N_RUNS
    assert answers(grown, TABLES, as_of=grown.commits[1]) == grown.past[1]


def test_nothing_is_put_away_within_the_grace_period_or_by_a_dry_run(grown):
    before = contents(grown)

    assert expire(grown, "7 01:00").n_archived == 0
    grown.now = at(LATER)
    assert "would be archived" in grown.cli("expire", "--dry-run").out
    assert contents(grown) == before


def test_a_lake_that_only_the_first_release_has_written_to_stays_as_it_is_until_it_is_migrated(tmp_path):
    site = Site(tmp_path)
    shutil.copytree(Path(__file__).parents[1] / "compat/format-1", site.folder, dirs_exist_ok=True)
    dataset = site.lake._project.dataset("weather")

    assert archive(dataset, stored_files(dataset), at("400 00:00")) == (0, 0)
    expected = [answers(site, TABLES, as_of=commit) for commit in (20, 21)]
    assert expire(site, "400 00:00", trust_clock=True).n_archived > 0
    assert [answers(site, TABLES, as_of=commit) for commit in (20, 21)] == expected


def test_a_writer_that_slept_through_it_all_cannot_fork_the_ledger(archived):
    dataset = archived.lake._project.dataset("weather")
    then = dataset.head().as_of(3)
    change = Change("review", archived.now, then.ts)

    with pytest.raises(ConflictError):
        dataset.ledger.commit(then, change, dataset.clock)


@pytest.mark.parametrize("n_writes", [5, 56])
def test_a_crash_loses_nothing_and_the_next_expiry_finishes(grown, n_writes):
    grown.store = store = FailingStore(LocalStore(grown.folder / "lake"), fault="crash")
    store.at = lambda verb, key: verb in WRITES and sum(done in WRITES for done, _ in store.calls) >= n_writes
    with pytest.raises(StoreError):
        expire(grown, LATER)
    grown.store = None

    assert expire(grown).n_archived > 0
    assert answers(grown, TABLES, as_of=grown.commits[-1]) == grown.past[-1]
    assert problems(grown) == []


def test_a_damaged_file_is_left_for_verify(grown):
    (path := next(path for path in files(grown) if "hour=03" in str(path) and path.suffix == ".parquet")).write_text("")

    expire(grown, LATER)

    assert [text.startswith(f"{path} is damaged") for text in problems(grown)] == [True]


def test_a_damaged_archive_is_named_and_its_objects_are_rebuilt(archived):
    path = archive_of(archived, "lake_refined")
    path.write_bytes(path.read_bytes()[:-1])

    with pytest.raises(DamagedError, match=path.name):
        archived.query("refined", as_of=archived.commits[0] + 5)
    assert [path.name in text for text in problems(archived)] == [True] * 2 * N_RUNS
    assert archived.lake.repair("weather", **SIGNED).problems == []
    assert past(archived) == archived.past


def test_a_damaged_pack_is_named(archived):
    path = archived.folder / "lake/_ledger/test/weather/packs/0000000009.jsonl.zst"
    path.write_bytes(path.read_bytes()[:-1] + b"?")

    with pytest.raises(DamagedError, match=path.name):
        archived.query("raw", as_of=10)
    assert [path.name in text for text in problems(archived)] == [True] * 8


def test_commits_whose_empty_files_a_copy_left_out_come_back_from_their_pack(archived):
    for path in files(archived):
        if not path.stat().st_size:
            path.unlink()

    assert archived.lake.repair("weather", **SIGNED).problems == []
    assert past(archived) == archived.past


def test_retention_deletes_from_archives_too_but_for_what_a_release_pins(grown):
    grown.deliver("a", [("00:00", 3)]).run("1 13:00")
    grown.lake.create_release("weather", "v1", **SIGNED)
    pinned, expected = grown.commit, answers(grown, TABLES)
    grown.deliver("a", [("00:00", 4)]).run("1 14:00")
    expire(grown, LATER)
    n_files = len(unpacked(archive_of(grown, "lake_refined")))

    result = expire(grown.configure(retention={"history": "1d"}), grace="0s")

    assert (n_files, len(unpacked(archive_of(grown, "lake_refined")))) == (2 * N_RUNS + 4, 2)
    assert result.n_deleted == result.n_recorded > 0
    assert not list((grown.folder / "lake/lake_raw").rglob("*.tar.zst"))
    assert answers(grown, TABLES, as_of=pinned) == expected
    with pytest.raises(ExpiredError):
        grown.query("refined", as_of=grown.commits[1])
    assert problems(grown) == []
