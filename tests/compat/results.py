"""The keys, attributes and columns of all that the verbs, commands and routes give, from one small project.

It uses only what is public, so it also runs on an earlier release. An empty list shows no keys, so the project has
something of every kind.
"""

import http.client
import json
import os
import re
import tempfile
import threading
from collections import defaultdict
from pathlib import Path
from unittest import mock

import polars as pl
import yaml

import sensorlake
from sensorlake import edge, files
from sites import SIGNED, SIGNED_FLAGS, Site, at

CHANNELS = {
    "temp": {"unit": "degC", "checks": {"range": {"fail": [-40, 50]}}},
    "twice": {"unit": "degC", "derive": {"expression": "2 * temp", **SIGNED}},
}
SERVER = ("handle_request", "serve_forever", "server_address", "server_close", "server_port", "shutdown", "socket")
SERVER += ("fileno", "server_name")


def shapes():
    """The words at each place, such as `Lake.explain() has .cutoff`: `commit ts`."""
    found = defaultdict(set)
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SENSORLAKE_HMAC_KEY="a key"):
        os.environ.pop("DATASET_SCALE", None)
        site = Site(folder, cadence="30m", channels=CHANNELS, lateness_horizon="6h", grace="0s")
        for part in (_lake, _releases, _files, _edge, _registry):
            for name, value in part(site):
                for place, words in _places(f"{name} has ", value):
                    found[place.rstrip()].update(words)
    return {place: sorted(words) for place, words in sorted(found.items())}


def _places(place, value):
    if isinstance(value, pl.DataFrame):
        yield place, value.columns
    elif isinstance(value, dict):
        yield place, map(str, value)
        for key, inner in value.items():
            yield from _places(f"{place}.{key}", inner)
    elif type(value).__module__.startswith("sensorlake") and not isinstance(value, str | int):
        ours = [kind for kind in type(value).__mro__ if kind.__module__.startswith("sensorlake")]
        names = {name for kind in ours for name in (*vars(kind), *vars(kind).get("__annotations__", ()))}
        yield from _places(
            place, {name: getattr(value, name) for name in names if not name.startswith(("_", "model_"))}
        )
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _places(f"{place}[]", inner)


def _printed(site, command, *arguments):
    done = site.cli(*command.split(), *arguments)
    assert done.out, done.err
    return f"$ sensorlake {command}", json.loads(done.out)


def _stored(name, path):
    return name, json.loads(Path(path).read_text())


def _lake(site):
    site.deliver("a", [("09:00", 1), ("09:30", 2), ("10:00", 99), ("10:30", "x")], "a.csv", ["temp"])
    site.append("a.csv", "never,a,1\n").write("broken.csv", b"\0\1\2" * 9)
    yield "Lake.run()", site.run("11:05")
    lake, hour = site.lake, {"start": at("09:00"), "end": at("10:00")}
    yield "Lake.device_set()", lake.device_set("weather", "a", at=at("00:00"), calibration={"temp": [1, 2]}, **SIGNED)
    yield "Lake.review()", lake.review("weather", "a", "temp", reject=True, **hour, **SIGNED)
    site.deliver("a", [("10:30", 3)], "late.csv", ["temp"]).run("12:05")
    site.deliver("a", [("09:00", 4)], "later.csv", ["temp"])
    yield "Lake.run()", site.run("1 00:05")
    for channel, table in (("temp", "daily"), ("twice", "refined")):
        yield "Lake.explain()", lake.explain("weather", "a", channel, at=at("09:30"), table=table)
    yield _printed(site, "explain", "weather", "a", "temp", "--at", at("10:00"), "--table=hourly", "--format=json")
    yield "Lake.diff()", lake.diff("weather", "hourly", since=at("11:06"))
    yield "Lake.status()", lake.status()
    yield _printed(site, "status", "--format=json")
    samples = re.findall(r"^(\w+)\{(.*)\}", lake.metrics(), re.MULTILINE)
    yield "Lake.metrics()", dict.fromkeys(",".join([name, *re.findall(r"(\w+)=", labels)]) for name, labels in samples)
    yield "Lake.retract()", lake.retract("weather", path="inbox/late.csv", dry_run=True, **SIGNED)
    yield "Lake.compact()", lake.compact()
    yield "Lake.expire()", lake.expire(dry_run=True)
    yield "Lake.verify()", lake.verify()
    for path in site.folder.glob("lake/**/*.manifest.json"):
        manifest = json.loads(path.read_text())
        # Its columns are those of its table.
        yield "an object's manifest", manifest | {"columns": None, "units": None}
    yield "inspect()", sensorlake.inspect(site.inbox / "a.csv", timezone="UTC")
    yield _printed(site, "inspect", site.inbox / "a.csv", "--timezone=UTC", "--format=json")


def _releases(site):
    made = site.lake.create_release("weather", "v1", allow_pending=True, license="CC0-1.0", authors="A", **SIGNED)
    yield "Lake.create_release()", made
    yield "Lake.releases()", site.lake.releases()
    yield "Lake.verify_release()", site.lake.verify_release("weather", "v1")
    yield "verify_release()", sensorlake.verify_release(made["uri"])
    yield _stored("a release's manifest", Path(made["uri"], "manifest.json"))
    yield _printed(site, "release create", "weather", "v2", "--allow-pending", *SIGNED_FLAGS, "--json")
    yield _printed(site, "release list", "--json")
    yield _printed(site, "release verify", "weather", "v1", "--json")


def _files(site):
    (source := site.folder / "tables").mkdir()
    (source / "a.csv").write_text("n,rh\n1,50\n2,101\n")
    bronze, clean, trash, gold, parts = (site.folder / name for name in ("bronze", "clean", "trash", "gold", "parts"))
    yield "files.ingest()", files.ingest(source, bronze, normalize=True)
    yield "files.filter()", files.filter(bronze, clean, trash, rules=["rh <= 100"])
    yield "files.gold()", (published := files.gold(clean, gold, version="v1"))
    yield _stored("a gold table's manifest", published["manifest"])
    yield "files.split()", files.split(source / "a.csv", parts, max_rows=1)
    yield _printed(site, "files ingest", source, f"{bronze}2", "--json")
    yield _printed(site, "files filter", bronze, f"{clean}2", f"{trash}2", "--rule", "rh <= 100", "--json")
    yield _printed(site, "files gold", clean, gold, "--version=v2", "--json")
    yield _printed(site, "files split", source / "a.csv", f"{parts}2", "--max-rows=1", "--json")


def _edge(site):
    rows = pl.DataFrame({"ts": [at("09:00"), at("09:01")], "z": [0.5, 1.5]})
    yield "export_manifest()", (manifest := edge.export_manifest(rows, sid="a", units={"z": "m"}, key="a key"))
    yield "import_manifest()", edge.import_manifest(manifest)
    writer = edge.Writer(site.folder / "outbox", "a")
    yield "edge.Writer.flush()", writer.write(rows) + writer.flush()
    yield _printed(site, "plan", "--channels=1", "--rate=1", "--bandwidth=1MB/s", "--chunk-size=64KiB", "--format=json")


def _registry(site):
    (normals := site.folder / "normals.csv").write_text("month,low\n3,-20\n")
    yield "Registry.audit()", (declared := sensorlake.Registry.audit(normals, name="normals"))
    yield _printed(site, "registry audit", normals, "--name=normals", "--json")
    (site.folder / "registry.yaml").write_text(yaml.safe_dump(declared))
    registry = site.lake.registry
    yield "Registry.publish(dry_run)", registry.publish("normals", dry_run=True)
    yield "Registry.publish()", (first := registry.publish("normals"))
    yield _printed(site, "registry publish", "normals", "--refresh", "--json")
    yield "Registry.rollback()", registry.rollback("normals", manifest=first["manifest"])
    yield _printed(site, "registry rollback", "normals", "--manifest", first["manifest"], "--json")
    for verb in ("resolve", "verify", "history"):
        yield f"Registry.{verb}()", getattr(registry, verb)("normals")
        yield _printed(site, f"registry {verb}", "normals", "--json")
    yield _stored("a reference dataset's manifest", next(site.folder.glob("lake/reference/**/_manifest.json")))
    with registry.server(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield "Registry.server()", dict.fromkeys(name for name in SERVER if hasattr(server, name))
        for method, question in (("POST", {}), ("POST", {"scale": "tiny"}), ("POST", {"x": 1}), ("PUT", {})):
            connection = http.client.HTTPConnection(*server.server_address)
            connection.request(method, "/v1/resolve", json.dumps({"dataset": "normals"} | question))
            with connection.getresponse() as reply:
                yield f"{method} /v1/resolve {reply.status}", json.load(reply)
        server.shutdown()
