"""An upstream server on loopback, and a folder with nothing but a `registry.yaml`."""

import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from sensorlake import Registry
from sensorlake.model.time import system_clock
from sensorlake.registry.catalog import Catalog
from sensorlake.store import open_store
from sites import cli

RATINGS, FILMS = b"user,film,rating\n1,10,4.5\n2,10,\n", b"film,title\n10,Metropolis\n"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


class Upstream(ThreadingHTTPServer):
    """Serves `files`, and lists `requests`. It sends only `cut` bytes of each, and calls `on_request` first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.redirects, self.requests, self.cut, self.on_request = {}, {}, [], None, lambda: None

    def offer(self, name, content):
        self.files[f"/{name}"] = content
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def handle_error(self, request, address):
        """A client that has gone is part of some tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        server.on_request()
        content = server.files.get(self.path, b"")
        self.send_response(302 if self.path in server.redirects else 200 if self.path in server.files else 404)
        self.send_header("Location", server.redirects.get(self.path, ""))
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: server.cut])

    def log_message(self, *_):
        pass


def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def upstream(monkeypatch):
    monkeypatch.delenv("DATASET_SCALE", raising=False)
    yield from serving(Upstream())


@pytest.fixture(params=["folder", "minio"])
def place(request, tmp_path):
    return str(tmp_path / "lake") if request.param == "folder" else f"{request.getfixturevalue('minio')}/lake"


class Shelf:
    """The reference dataset `films`, locked to what `upstream` offers."""

    def __init__(self, folder, upstream, lake="lake"):
        self.folder, self.upstream, self.lake = Path(folder), upstream, lake
        self.folder.mkdir(exist_ok=True)
        self.store = open_store(lake, self.folder)
        self.lock("films.zip", zipped({"ratings.csv": RATINGS, "films.csv": FILMS}))

    def lock(self, name, content):
        self.declared = Registry.audit(self.upstream.offer(name, content), name="films")
        self.entry = self.declared["datasets"]["films"]
        self.upstream.requests.clear()
        return self.save()

    def save(self):
        (self.folder / "registry.yaml").write_text(yaml.safe_dump(self.declared | {"lake": self.lake}))
        return self

    def on(self, store):
        """The registry, on another way into the same store."""
        (self.folder / "registry.yaml").write_text(yaml.safe_dump(self.declared))
        return Registry(self.folder, _catalog=Catalog(self.folder, lambda: store, system_clock, 2**30))

    def cli(self, verb, *arguments):
        return cli("-C", self.folder, "registry", verb, "films", *arguments)

    def json(self, verb, *arguments):
        done = self.cli(verb, *arguments, "--json")
        assert done.status == 0, done.err
        return json.loads(done.out)

    def key(self, uri):
        return uri.removeprefix(self.store.uri("")).lstrip("/")

    def contents(self, resolved):
        return {each["name"]: self.store.read(self.key(each["uri"])) for each in resolved["objects"]}

    def stored(self):
        return [entry.key for entry in self.store.entries("reference")]


@pytest.fixture
def shelf(tmp_path, upstream):
    return Shelf(tmp_path / "shelf", upstream)


@pytest.fixture
def any_shelf(tmp_path, upstream, place):
    return Shelf(tmp_path / "shelf", upstream, place)
