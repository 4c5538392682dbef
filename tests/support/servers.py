"""Stores to test on: moto and MinIO on loopback, and one that fails on request.

The fixtures `moto` and `minio` give a new, empty bucket as `s3://name`, and point the AWS settings at its server, for
this process and its children. `location` gives a folder and then each of those.
"""

import atexit
import errno
import functools
import logging
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress

import pytest

from sensorlake.model.errors import StoreError, TakenError
from sensorlake.store import Store


def require_program(name):
    """The program's path. Without it the test skips, or fails under SENSORLAKE_TEST_ALL=1."""
    if path := shutil.which(name):
        return path
    stop = pytest.fail if os.environ.get("SENSORLAKE_TEST_ALL") == "1" else pytest.skip
    return stop(f"{name} is not on the PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@functools.cache
def moto_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    return f"http://127.0.0.1:{server.get_host_and_port()[1]}"


@functools.cache
def minio_endpoint():
    program, folder, address = require_program("minio"), tempfile.mkdtemp(prefix="minio-"), f"127.0.0.1:{free_port()}"
    settings = {
        "HOME": folder,
        "PATH": os.environ["PATH"],
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = [program, "server", "--quiet", "--address", address, f"{folder}/data"]
    server = subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    atexit.register(lambda: (server.kill(), server.wait(), shutil.rmtree(folder, ignore_errors=True)))
    while server.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", int(address.split(":")[1]))):
            return f"http://{address}"
        time.sleep(0.05)
    raise RuntimeError(f"minio ended with status {server.returncode}")


@functools.cache
def client(endpoint):
    """A plain S3 client, to see a bucket as outsiders do."""
    import boto3
    from botocore.config import Config

    return boto3.client("s3", endpoint_url=endpoint, config=Config(retries={"max_attempts": 10}))


def new_bucket(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    name = f"test-{secrets.token_hex(6)}"
    client(endpoint).create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def moto(monkeypatch):
    return new_bucket(moto_endpoint(), monkeypatch)


@pytest.fixture
def minio(monkeypatch):
    return new_bucket(minio_endpoint(), monkeypatch)


@pytest.fixture(params=["local", "moto", "minio"])
def location(request, tmp_path, monkeypatch):
    if request.param == "local":
        return str(tmp_path / "store")
    return new_bucket(moto_endpoint() if request.param == "moto" else minio_endpoint(), monkeypatch) + "/store"


# What can go wrong with one call. A read can only fail `before`.
FAULTS = ("before", "after", "late", "conflict", "own_success", "disk_full")
WRITES = ("create", "replace", "delete")


class FailingStore(Store):
    """Passes calls on to a real store and lists them in `calls`, as (verb, key). One of them fails.

    `at` is that call's index, or a function of verb and key that picks the first to match. The faults:
    `before` and `after` lose the request or its reply; `late` fails, and lands when `land()` is called; `conflict` is
    a 409; `own_success` is a 412 for a write that did land; `disk_full` fails this write and all later ones; and with
    `crash` nothing at all gets through from then on.
    """

    def __init__(self, real, at=None, fault="before"):
        self.real, self.at, self.fault = real, at, fault
        self.calls, self.has_failed = [], False
        self._in_flight, self._lock = [], threading.Lock()

    def read(self, key, start=0, end=None):
        return self._call("read", key, start, end)

    def create(self, key, data):
        self._call("create", key, data)

    def replace(self, key, data):
        self._call("replace", key, data)

    def delete(self, key):
        self._call("delete", key)

    def entries(self, prefix):
        return self._call("entries", prefix)

    def uri(self, key):
        return self.real.uri(key)

    def land(self):
        """Lets a `late` write arrive."""
        while self._in_flight:
            with suppress(TakenError):
                self._in_flight.pop()()

    def _call(self, verb, key, *arguments):
        call = functools.partial(getattr(self.real, verb), key, *arguments)
        with self._lock:
            is_picked = self.at(verb, key) if callable(self.at) else self.at == len(self.calls)
            is_due = is_picked and not self.has_failed
            self.has_failed |= bool(is_due)
            self.calls.append((verb, key))
        if self.has_failed and self.fault == "disk_full" and verb in ("create", "replace"):
            raise StoreError(f"{self.uri(key)} can't be written: {os.strerror(errno.ENOSPC)}.")
        if not (is_due or (self.has_failed and self.fault == "crash")):
            return call()
        if verb in WRITES and self.fault in ("after", "own_success"):
            call()
        if verb in WRITES and self.fault == "late":
            self._in_flight.append(call)
        if verb == "create" and self.fault == "own_success":
            raise TakenError(f"{self.uri(key)} exists already.")
        raise StoreError(f"{self.uri(key)}: the store failed ({self.fault}).")
