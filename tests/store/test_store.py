"""What the lake relies on, on every kind of store."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from botocore.exceptions import ClientError
from s3fs.errors import translate_boto_error

from sensorlake.model.errors import MissingError, SensorlakeError, SettingsError, StoreError, TakenError
from sensorlake.store import open_store
from sensorlake.store.bucket import Bucket
from sensorlake.store.inbox import Inbox
from servers import client
from sites import lines, minutes


@pytest.fixture
def store(location):
    return open_store(location, Path())


def put(url, content):
    bucket, key = url.removeprefix("s3://").split("/", 1)
    client(os.environ["AWS_ENDPOINT_URL"]).put_object(Bucket=bucket, Key=key, Body=content.encode())


@pytest.mark.parametrize("data", [b"", b"first"])
def test_a_key_is_created_once(store, data):
    store.create("a/b", data)

    with pytest.raises(TakenError):
        store.create("a/b", b"second")
    assert store.read("a/b") == data


def test_a_range_is_read_as_a_slice(store):
    store.create("digits", b"0123456789")

    for start, end in [(0, 3), (3, None), (8, 99), (4, 4), (10, None), (20, 30)]:
        assert store.read("digits", start, end) == b"0123456789"[start:end]


def test_a_file_is_uploaded_whole(store, tmp_path):
    (tmp_path / "large").write_bytes(b"0123456789" * 1000)
    store.upload("a/copy", tmp_path / "large")

    assert store.read("a/copy") == b"0123456789" * 1000


def test_replacing_and_deleting_show_at_once(store):
    store.replace("cache", b"old")
    store.replace("cache", b"new")
    assert store.find("cache") == b"new"

    store.delete("cache")
    store.delete("cache")
    assert (store.find("cache"), store.entries("")) == (None, [])
    with pytest.raises(MissingError, match="cache is missing"):
        store.read("cache")


def test_a_listing_has_what_lies_below_a_folder_and_not_beside_it(store):
    for key in ("sea/sid=a%2Fb+é/2", "sea/1", "seal/3"):
        store.create(key, b"abc")

    assert [(entry.key, entry.size) for entry in store.entries("sea")] == [("sea/1", 3), ("sea/sid=a%2Fb+é/2", 3)]
    assert store.entries("land") == []


@pytest.mark.parametrize("location", ["local", "minio"], indirect=True)
def test_of_eight_racing_writers_exactly_one_wins(store):
    def wins(key, writer):
        try:
            store.create(key, bytes([writer]))
        except StoreError:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        for key in map(str, range(10)):
            results = list(pool.map(wins, [key] * 8, range(8)))
            assert [writer for writer in range(8) if results[writer]] == list(store.read(key))


def test_a_server_that_ignores_conditions_is_refused_before_anything_is_stored(site, moto, monkeypatch):
    call = Bucket._call
    monkeypatch.setattr(Bucket, "_call", lambda self, method, IfNoneMatch=None, **rest: call(self, method, **rest))
    site.configure(project={"lake": moto}).deliver("a", minutes("09:00", 3))

    with pytest.raises(SensorlakeError, match="ignores conditional writes"):
        site.run("10:05")
    assert open_store(moto, Path()).entries("") == []


def test_a_write_that_meets_another_under_way_asks_again(moto, monkeypatch):
    store, call = open_store(moto, Path()), Bucket._call
    replies = [translate_boto_error(ClientError({"Error": {"Code": "ConditionalRequestConflict"}}, "PutObject"))]

    def busy_once(self, method, **arguments):
        if arguments["Key"] == "slot" and replies:
            raise replies.pop()
        return call(self, method, **arguments)

    monkeypatch.setattr(Bucket, "_call", busy_once)
    store.create("slot", b"ours")

    assert (replies, store.read("slot")) == ([], b"ours")


def test_objects_get_the_acl(moto):
    open_store(moto, Path(), "public-read").create("open", b"x")
    open_store(moto, Path()).create("closed", b"x")

    def grants(key):
        reply = client(os.environ["AWS_ENDPOINT_URL"]).get_object_acl(Bucket=moto[5:], Key=key)
        return [grant["Permission"] for grant in reply["Grants"] if "AllUsers" in grant["Grantee"].get("URI", "")]

    assert (grants("open"), grants("closed")) == (["READ"], [])


def test_a_missing_bucket_is_not_mistaken_for_an_empty_lake(site, moto):
    result = site.configure(project={"lake": f"{moto}-typo/lake"}).cli("query", "weather", "raw")

    assert result.status == 1
    assert "Create the bucket" in result.err


def test_wrong_keys_are_named(minio, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")

    with pytest.raises(StoreError, match="Set AWS_ACCESS_KEY_ID"):
        open_store(minio, Path()).find("anything")


@pytest.mark.parametrize("address", ["gs://bucket/lake", "s3://", "s3:///lake"])
def test_an_address_that_cannot_work_is_refused(address):
    with pytest.raises(SettingsError, match="s3://bucket/prefix"):
        open_store(address, Path())


@pytest.mark.parametrize("location", ["moto", "minio"], indirect=True)
def test_lake_and_inbox_share_a_bucket_and_a_grown_file_delivers_its_tail(site, location):
    source = {"path": f"{location}/**/*", "exclude": [f"{location}/in/notes*"]}
    site.configure(project={"lake": location}, source=source)
    put(f"{location}/in/notes.txt", "nothing to read")
    for n in (3, 5):
        put(f"{location}/in/mast 1.csv", "time,sid,temp\n" + lines("a", minutes("09:00", n, lambda i: i)))
        site.run("09:30")
    before = site.commit
    site.run()

    assert site.rows("raw", "temp") == [0, 1, 2, 3, 4]
    assert site.rows("deliveries", "path", "n_rows") == [(f"{location}/in/mast 1.csv", n) for n in (3, 2)]
    assert all(uri.startswith(f"{location}/") for uri in site.rows("objects", "uri"))
    assert site.commit == before


def test_a_folder_of_the_lake_is_part_of_the_inbox_only_if_the_glob_names_it(moto):
    inbox = Inbox(Path(), moto)
    for key in ("in/a.csv", "releases/b.csv", "reports/c.csv"):
        put(f"{moto}/{key}", "x")

    assert [entry.key for entry in inbox.entries(f"{moto}/**/*.csv")] == [f"{moto}/in/a.csv"]
    assert [entry.key for entry in inbox.entries(f"{moto}/reports/*")] == [f"{moto}/reports/c.csv"]


def test_a_file_replaced_while_it_is_read_is_left_for_the_next_run(minio):
    inbox, url = Inbox(Path()), f"{minio}/a.csv"
    put(url, "old")
    inbox.look(url)
    put(url, "new")

    with pytest.raises(FileNotFoundError):
        inbox.open(url).read(3)
