"""`verify` finds any damage, and names the file."""

import hashlib
import hmac
import json
import random
import shutil
from dataclasses import replace

import polars as pl
import pytest

from lakes import answers, compact, files, problems
from sensorlake.derive import recompute
from sensorlake.ledger.checkpoint import Checkpoints
from sensorlake.ledger.commit import Commit
from sensorlake.model.errors import DamagedError
from sensorlake.model.version import FORMAT_VERSION
from sensorlake.tables.catalog import DERIVED
from sites import SIGNED, minutes

KEY = "SENSORLAKE_HMAC_KEY"


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def ledger(site):
    return site.folder / "lake/_ledger/test/weather"


def commits(site):
    return sorted((ledger(site) / "commits").iterdir())


def rewrite(path, old, new):
    """Edits a commit and seals it again, as docs/format.md specifies, but without the key."""
    body, seal = path.read_bytes().splitlines()
    assert old in body
    body, signed = body.replace(old, new), json.loads(seal)["hmac"]
    digest = hashlib.sha256(body).hexdigest()
    seal = {"sha256": digest, "hmac": signed, "check": hashlib.sha256(f"{digest}{signed}".encode()).hexdigest()[:16]}
    path.write_bytes(body + b"\n" + json.dumps(seal, separators=(",", ":")).encode() + b"\n")


@pytest.fixture
def small(site):
    """One of every kind of file: so many rejected lines make a record file."""
    site.write("bad.csv", "time,sid,temp\n" + "2026-03-01 09:00:00,a,1\n" * 2 + "2020-01-01 00:00:00,a,1\n" * 201)
    site.run("10:05")
    return site


def test_a_sound_lake_passes_and_is_not_written_to(lived):
    before = {path: path.stat().st_mtime_ns for path in files(lived)}

    result = lived.cli("verify", "--reproduce")

    assert (result.status, "are sound" in result.out, "recomputed and compared" in result.out) == (0, True, True)
    assert {path: path.stat().st_mtime_ns for path in files(lived)} == before
    assert lived.lake.verify()["weather"].n_files == len(before)


def test_one_flipped_bit_in_any_file_is_found_and_the_file_named(small):
    lake, chance = small.lake, random.Random(1)
    kinds = (".raw.parquet", ".bytes.zst", ".manifest.json", "/commits/", "/records/", "/checkpoints/", "dataset.json")
    assert all(any(kind in str(path) for path in files(small)) for kind in kinds)

    for path in files(small):
        data = path.read_bytes()
        path.write_bytes(flipped(data, chance.randrange(8 * len(data))))
        assert [problem.uri for problem in lake.verify()["weather"].problems] == [str(path)]
        path.write_bytes(data)


def test_a_release_is_verified_too(small):
    small.lake.create_release("weather", "v1", **SIGNED)
    released = [path for path in files(small) if "/lake/releases/" in str(path)]
    assert released

    for path in released:
        data = path.read_bytes()
        path.write_bytes(flipped(data, 4 * len(data)))
        assert [str(path) in problem for problem in problems(small)] == [True]
        path.write_bytes(data)


def test_no_bit_of_a_signed_commit_can_flip_unnoticed_even_without_the_key(site, monkeypatch):
    monkeypatch.setenv(KEY, "secret")
    site.deliver("a", minutes("09:00", 1)).run("10:05")
    monkeypatch.delenv(KEY)
    data = commits(site)[2].read_bytes()
    assert Commit.decode(data, 3, "here").number == 3

    for bit in range(8 * len(data)):
        with pytest.raises(DamagedError, match="here"):
            Commit.decode(flipped(data, bit), 3, "here")


def test_all_damage_is_listed_at_once_retired_objects_too(lived):
    compact(lived, force=True)
    live = set(lived.rows("objects", "uri"))
    retired = next(path for path in files(lived) if path.name.endswith(".raw.parquet") and str(path) not in live)
    manifest = next(path for path in files(lived) if path.name.endswith(".bytes.manifest.json"))
    retired.write_bytes(retired.read_bytes()[:-1])
    manifest.unlink()

    result = lived.cli("verify")

    assert result.status == 1
    assert "2 problems" in result.out
    assert f"{retired} is damaged" in result.out
    assert f"{manifest} is missing" in result.out


@pytest.mark.parametrize(("which", "has_checkpoint"), [(0, True), (2, True), (-1, True), (0, False), (2, False)])
def test_a_missing_commit_is_named_and_its_place_is_never_taken(small, which, has_checkpoint):
    lost = commits(small)[which]
    lost.unlink()
    if not has_checkpoint:
        shutil.rmtree(ledger(small) / "checkpoints")

    assert problems(small) == [
        f"{lost} is missing from the ledger. Restore it from a backup, or run `sensorlake repair`."
    ]
    small.deliver("a", minutes("10:00", 1)).cli("run")
    assert not lost.exists()


def test_a_persons_word_in_the_last_commit_is_missed(small):
    small.lake.retract("weather", path="inbox/bad.csv", **SIGNED)
    lost = commits(small)[-1]
    lost.unlink()

    assert [lost.name in problem for problem in problems(small)] == [True]


def test_a_commit_that_was_rewritten_breaks_the_chain(small):
    rewrite(commits(small)[1], b'"by":null', b'"by":"someone"')

    (problem,) = problems(small)
    assert f"{commits(small)[2]} doesn't follow {commits(small)[1]}" in problem


def test_the_hmac_shows_a_rewritten_last_commit(site, monkeypatch):
    monkeypatch.setenv(KEY, "secret")
    site.deliver("a", minutes("09:00", 1)).run("10:05")
    last = commits(site)[-1]
    body, seal = last.read_bytes().splitlines()
    assert json.loads(seal)["hmac"] == hmac.new(b"secret", body, "sha256").hexdigest()
    assert f"{site.commit} of {site.commit} commits signed" in site.cli("verify").out

    rewrite(last, b'"by":null', b'"by":"someone"')
    shutil.rmtree(ledger(site) / "checkpoints")

    assert [problem.startswith(f"{last} has an HMAC that") for problem in problems(site)] == [True]


def test_a_key_may_be_set_later_but_from_then_on_every_commit_needs_it(small, monkeypatch):
    monkeypatch.setenv(KEY, "secret")
    assert ["nor has any other commit" in problem for problem in problems(small)] == [True]

    small.run("11:05")
    assert problems(small) == []

    monkeypatch.setenv(KEY, "")
    small.run("12:05")
    monkeypatch.setenv(KEY, "secret")
    assert [problem.startswith(f"{commits(small)[-1]} has no HMAC") for problem in problems(small)] == [True]


def test_a_checkpoint_that_is_whole_but_wrong_is_found(small):
    dataset = small.lake._project.dataset("weather")
    caches = Checkpoints(dataset.store, dataset.ledger.prefix)
    root = caches.read_root()
    caches.write_shard(root, "roster", 0, caches.read_shard(root, "roster", 0).with_columns(sid=pl.lit("z")))

    assert ["checkpoints/roster/0 differs from the commits" in problem for problem in problems(small)] == [True]


def test_reproducing_finds_a_result_that_its_inputs_do_not_give(small, monkeypatch):
    right = recompute.COMPUTE["hourly"]
    with monkeypatch.context() as patch:
        patch.setitem(recompute.COMPUTE, "hourly", lambda *given: right(*given).with_columns(max=pl.col("max") + 1e-9))
        small.deliver("a", minutes("10:00", 5)).run("11:05")

    assert problems(small) == []
    assert ["`hourly` of 2026-03-01T10:00:00Z differs" in text for text in problems(small, reproduce=True)] == [True]

    monkeypatch.setitem(DERIVED, "hourly", replace(DERIVED["hourly"], algorithm=99))
    result = small.lake.verify(reproduce=True)["weather"]
    assert (result.problems, result.n_not_reproducible) == ([], 2)


def test_a_stale_result_is_reproduced_from_the_inputs_that_it_had(lived):
    lived.lake.decide("weather", all=True, accept=True, **SIGNED)
    lived.configure(channels={"temp": {"unit": "K", "source_unit": "degC"}}).run(ingest_only=True)

    result = lived.lake.verify(reproduce=True)["weather"]

    assert lived.query("stale").height > 0
    assert (result.problems, result.n_not_reproducible, result.n_reproduced > 0) == ([], 0, True)


def test_a_query_refuses_a_damaged_object(small):
    path = next(path for path in files(small) if path.name.endswith(".raw.parquet"))
    path.write_bytes(flipped(path.read_bytes(), 99))
    with pytest.raises(DamagedError, match=path.name):
        small.query("raw")

    path.unlink()
    with pytest.raises(DamagedError, match=f"{path.name} is missing"):
        small.query("raw")


@pytest.mark.parametrize(
    ("pattern", "harm"), [("**/*", "lost"), ("root", "cut short"), ("objects/*", "cut short"), ("files/*", "lost")]
)
def test_lost_checkpoints_change_no_answer_and_rebuild_themselves(lived, pattern, harm):
    tables = ("raw", "hourly", "windows", "deliveries")
    before = answers(lived, tables)
    harmed = [path for path in (ledger(lived) / "checkpoints").glob(pattern) if path.is_file()]
    for path in harmed:
        path.unlink() if harm == "lost" else path.write_bytes(path.read_bytes()[:70])
    assert answers(lived, tables) == before

    assert lived.deliver("a", minutes("2 00:00", 1)).run().n_deliveries == 1

    assert harmed and all(path.exists() for path in harmed)
    assert problems(lived) == []


@pytest.mark.parametrize("command", [("run",), ("query", "weather", "raw"), ("verify",), ("compact",), ("expire",)])
def test_a_lake_of_a_newer_format_is_refused_by_name(small, command):
    rewrite(commits(small)[-1], b'"format":%d,' % FORMAT_VERSION, b'"format":99,')
    before = files(small)

    result = small.deliver("a", minutes("10:00", 1)).cli(*command)

    assert (result.status, "format version 99" in result.err, "Upgrade sensorlake." in result.err) == (1, True, True)
    assert files(small) == before
