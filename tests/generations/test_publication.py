"""Whatever goes wrong, the earlier generation stays active or the reader is refused. Never is there a mixture."""

import io
import stat
import subprocess
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import count

import pytest

from references import FILMS, RATINGS, any_shelf, place, sha256, shelf, upstream, zipped  # noqa: F401
from sensorlake import SensorlakeError
from sensorlake.generations import generation, lease
from sensorlake.model.errors import ConflictError, StoreError
from sensorlake.registry import publisher
from servers import FailingStore

# ruff: noqa: F811
OLD = {"films.csv": FILMS, "ratings.csv": RATINGS}
NEW = {"films.csv": FILMS + b"11,Nosferatu\n", "ratings.csv": RATINGS + b"3,11,5.0\n"}


def is_switch(verb, key):
    return verb == "create" and "/_pointer/" in key


@pytest.mark.parametrize("change", ["same size", "longer", "cut short", "gone"])
def test_upstream_bytes_that_differ_leave_the_earlier_generation_and_the_lock(any_shelf, upstream, change):
    any_shelf.json("publish")
    before = any_shelf.json("resolve"), any_shelf.stored(), (any_shelf.folder / "registry.yaml").read_bytes()
    if change == "cut short":
        upstream.cut = 100
    elif change == "gone":
        upstream.files.clear()
    else:
        upstream.offer("films.zip", zipped(NEW if change == "longer" else {**OLD, "films.csv": FILMS.upper()}))

    failed = any_shelf.cli("publish", "--refresh")

    assert failed.status == 1
    assert {"cut short": "cut short", "gone": "404"}.get(change, "has drifted from its lock") in failed.err
    assert (any_shelf.json("resolve"), any_shelf.stored(), (any_shelf.folder / "registry.yaml").read_bytes()) == before


def test_a_member_that_differs_from_its_lock_fails_though_the_archive_is_right(shelf):
    shelf.entry["artifacts"]["films"]["objects"][1]["sha256"] = "a" * 64

    assert "member films.csv, has drifted" in shelf.save().cli("publish").err
    assert shelf.stored() == []


@pytest.mark.parametrize("part", ["ratings.csv", "_manifest.json", "00000001.json"])
def test_damage_fails_closed_until_a_refresh(any_shelf, upstream, part):
    any_shelf.json("publish")
    (key,) = (key for key in any_shelf.stored() if key.endswith(part))
    whole, store = any_shelf.store.read(key), any_shelf.store

    for damaged in (whole.replace(b"1", b"2", 1), whole[:-1], whole + b"\n", b"", None):
        store.delete(key) if damaged is None else store.replace(key, damaged)
        resolved = any_shelf.cli("resolve")
        assert (resolved.status, resolved.out) == (1, "")
    store.replace(key, whole[:-1])
    assert part in any_shelf.cli("verify").err
    assert (any_shelf.cli("publish").status, len(upstream.requests)) == (1, 1)

    any_shelf.json("publish", "--refresh")
    assert any_shelf.contents(any_shelf.json("resolve")) == OLD


def test_damage_is_found_in_any_chunk_of_a_large_object(any_shelf, monkeypatch):
    monkeypatch.setattr(generation, "CHUNK", 8)
    key = any_shelf.key(any_shelf.json("publish")["objects"][1]["uri"])
    assert len(RATINGS) % 8 == 0

    for damaged in (RATINGS[:8], RATINGS[:-2] + b"1\n", RATINGS + b"3"):
        any_shelf.store.replace(key, damaged)
        assert "ratings.csv is damaged" in any_shelf.cli("resolve").err


def tarred(name, kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for each, member_type in (("films.csv", tarfile.REGTYPE), (name, kind)):
            member = tarfile.TarInfo(each)
            member.type, member.linkname = member_type, "../outside.csv"
            archive.addfile(member, io.BytesIO())
    return buffer.getvalue()


def zipped_link():
    link = zipfile.ZipInfo("link.csv")
    link.external_attr = stat.S_IFLNK << 16
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(link, "../outside.csv")
    return buffer.getvalue()


def test_an_archive_with_a_member_that_escapes_is_refused_even_if_it_is_locked(any_shelf, upstream, tmp_path):
    earlier, outside = any_shelf.json("publish"), tmp_path / "outside.csv"
    names = ("../outside.csv", "a/../../outside.csv", str(outside), "..\\outside.csv", "C:/outside.csv")
    archives = [("zip", zipped(OLD | {name: b"x"})) for name in names] + [("zip", zipped_link())]
    archives += [("tar", tarred("../outside.csv")), ("tar", tarred("link.csv", tarfile.SYMTYPE))]

    for kind, content in archives:
        url = upstream.offer("films.zip", content)
        any_shelf.entry["artifacts"]["films"] |= {
            "archive": kind,
            "size_bytes": len(content),
            "sha256": sha256(content),
        }
        with pytest.raises(SensorlakeError, match="the archive is refused"):
            any_shelf.on(any_shelf.store).audit(url, name="films")
        with pytest.raises(SensorlakeError, match="the archive is refused"):
            any_shelf.on(any_shelf.store).publish("films", refresh=True)

    assert not list(tmp_path.rglob("outside.csv"))
    any_shelf.lock("films.zip", zipped(dict(reversed(OLD.items()))))
    assert any_shelf.json("resolve")["manifest"] == earlier["manifest"]


def test_the_second_of_two_publishers_waits_and_fetches_nothing(any_shelf, upstream):
    registry, is_waiting = any_shelf.on(any_shelf.store), threading.Event()
    object.__setattr__(registry._catalog, "tell", lambda words: is_waiting.set())
    upstream.on_request = lambda: is_waiting.wait(30)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: registry.publish("films"), range(2)))

    assert sorted(result["action"] for result in results) == ["published", "unchanged"]
    assert (results[0]["manifest"], len(upstream.requests)) == (results[1]["manifest"], 1)


def test_without_a_lease_exactly_one_of_two_publishers_switches(any_shelf, upstream, monkeypatch):
    monkeypatch.setattr(publisher, "lease", lambda *_: nullcontext())
    registry, upstream.on_request = any_shelf.on(any_shelf.store), threading.Barrier(2, timeout=30).wait

    with ThreadPoolExecutor(2) as pool:
        both = [pool.submit(registry.publish, "films") for _ in range(2)]
    loser, winner = sorted(both, key=lambda done: not done.exception())

    assert isinstance(loser.exception(), ConflictError)
    assert "another publisher" in str(loser.exception())
    verified = registry.verify("films")
    assert (verified["manifest"], len(verified["history"]), verified["orphans"]) == (winner.result()["manifest"], 1, [])


def test_a_living_holder_keeps_the_lease_and_an_expired_one_loses_it(shelf, monkeypatch):
    monkeypatch.setattr(lease, "PATIENCE_SECONDS", 0)
    with lease.lease(shelf.store, "reference/films/small", print):
        assert "is publishing this" in shelf.cli("publish").err

    monkeypatch.setattr(lease, "PATIENCE_SECONDS", 30)
    shelf.store.create("reference/films/small/_lease.json", lease.seal({"host": "far", "pid": 1, "until": 0}))
    assert shelf.json("publish")["action"] == "published"


@pytest.mark.parametrize("fault", ["after", "own_success"])
def test_a_lost_reply_is_told_from_a_rival(any_shelf, fault):
    result = any_shelf.on(FailingStore(any_shelf.store, is_switch, fault)).publish("films")

    assert (result["action"], result["reply_lost"]) == ("published", True)
    assert any_shelf.on(any_shelf.store).resolve("films")["manifest"] == result["manifest"]


def test_a_switch_that_lands_late_finds_its_generation_whole(shelf):
    store = FailingStore(shelf.store, is_switch, "late")
    with pytest.raises(StoreError, match="the switch was not made"):
        shelf.on(store).publish("films")
    assert len(shelf.json("history")["orphans"]) == 3

    store.land()
    assert shelf.contents(shelf.json("resolve")) == OLD


def test_a_store_that_garbles_what_is_written_is_caught_before_the_switch(shelf):
    class Garbling(FailingStore):
        def create(self, key, data):
            super().create(key, data.replace(b"Metropolis", b"Metropolix"))

    with pytest.raises(SensorlakeError, match=r"films\.csv is damaged"):
        shelf.on(Garbling(shelf.store)).publish("films")
    assert shelf.stored() == []


def test_a_crash_at_any_step_leaves_one_whole_generation_and_a_rerun_finishes(any_shelf, monkeypatch):
    monkeypatch.setattr(lease, "_has_died", lambda holder: True)
    seen = set()
    for step in count():
        for key in any_shelf.stored():
            any_shelf.store.delete(key)
        earlier = any_shelf.lock("films.zip", zipped(OLD)).on(any_shelf.store).publish("films")["manifest"]
        writes, crashing = count(), FailingStore(any_shelf.store, None, "crash")
        crashing.at = lambda verb, key, step=step, writes=writes: verb in ("create", "delete") and next(writes) == step
        with suppress(StoreError):
            any_shelf.lock("films.zip", zipped(NEW)).on(crashing).publish("films")

        active = any_shelf.on(any_shelf.store)._catalog.publisher("films", None).pointer
        standing = active.generation(active.position())
        contents = {name: any_shelf.store.read(f"{standing.prefix}/{name}") for name in OLD}
        assert contents == (OLD if standing.digest == earlier else NEW)
        seen.add(standing.digest == earlier)
        assert any_shelf.contents(any_shelf.on(any_shelf.store).publish("films")) == NEW
        if not crashing.has_failed:
            break
    assert (step, seen) == (6, {True, False})


def test_a_killed_publisher_leaves_the_earlier_generation_and_no_lease_to_wait_for(any_shelf, upstream):
    earlier, is_fetching, is_over = any_shelf.json("publish"), threading.Event(), threading.Event()
    upstream.on_request = lambda: (is_fetching.set(), is_over.wait(60))
    command = [sys.executable, "-m", "sensorlake", "-C", any_shelf.folder, "registry", "publish", "films", "--refresh"]
    with subprocess.Popen(command) as child:
        is_fetching.wait(60)
        child.kill()
    is_over.set()

    assert "reference/films/small/_lease.json" in any_shelf.stored()
    assert any_shelf.json("resolve")["manifest"] == earlier["manifest"]
    again = any_shelf.cli("publish", "--refresh")
    assert (again.status, again.err) == (0, "")
