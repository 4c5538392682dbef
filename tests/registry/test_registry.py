"""Reference datasets: auditing, publishing, resolving, contracts, and their use by sensor datasets."""

import gzip
import http.client
import io
import json
import ssl
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
import yaml

from references import FILMS, RATINGS, Shelf, Upstream, any_shelf, place, serving, sha256, shelf, upstream, zipped  # noqa: F401
from sensorlake import Registry, SensorlakeError
from servers import FailingStore, require_program
from sites import cli, lines, minutes

# ruff: noqa: F811


def restate(shelf, **changes):
    """Edits the only contract as a person would, with the fingerprint worked out by the documented rule."""
    (contract,) = shelf.entry["schemas"].values()
    contract |= changes
    rest = {key: value for key, value in contract.items() if key != "fingerprint"}
    contract["fingerprint"] = sha256(json.dumps(rest, sort_keys=True, separators=(",", ":")).encode())
    return shelf.save().cli("publish")


def columns(*specs):
    return [{"name": spec.split()[0], "type": spec.split()[1], "nullable": spec.endswith("?")} for spec in specs]


def test_an_audit_changes_nothing_and_is_usable_as_it_stands_for_every_scale(tmp_path, upstream, monkeypatch):
    monkeypatch.chdir(tmp_path)
    audited = cli("registry", "audit", upstream.offer("ratings.csv", RATINGS), "--name", "ratings")
    assert (audited.status, list(tmp_path.iterdir())) == (0, [])
    Path("registry.yaml").write_text(audited.out)

    for scale in ("tiny", "small", "medium"):
        assert cli("registry", "publish", "ratings", "--scale", scale).status == 0
        (found,) = json.loads(cli("registry", "resolve", "ratings", "--scale", scale).out)["objects"]
        assert (found["size_bytes"], found["sha256"]) == (len(RATINGS), sha256(RATINGS))
        assert Path(found["uri"]).read_bytes() == RATINGS
    assert len(json.loads(cli("registry", "verify", "--json").out)) == 3


def test_a_tar_behind_a_relative_file_url_gives_its_members(shelf):
    with tarfile.open(shelf.folder / "all data.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("./2018/films.csv")
        member.size = len(FILMS)
        archive.addfile(member, io.BytesIO(FILMS))
    shelf.declared = Registry.audit(str(shelf.folder / "all data.tar.gz"), name="films")
    shelf.declared["datasets"]["films"]["artifacts"]["all_data"]["url"] = "file:all%20data.tar.gz"

    assert shelf.contents(shelf.save().json("publish")) == {"2018/films.csv": FILMS}


def test_a_redirect_is_followed_but_not_to_a_local_file(shelf, upstream, tmp_path):
    upstream.redirects["/films.zip"] = upstream.offer("moved.zip", upstream.files["/films.zip"])
    assert shelf.json("publish")["action"] == "published"

    (tmp_path / "local.zip").write_bytes(upstream.files["/films.zip"])
    upstream.redirects["/films.zip"] = (tmp_path / "local.zip").as_uri()
    assert shelf.cli("publish", "--refresh").status == 1


def test_https_needs_a_certificate_that_is_trusted(tmp_path, monkeypatch):
    key, certificate, secure = tmp_path / "key.pem", tmp_path / "certificate.pem", Upstream()
    request = (
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    command = [require_program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    url = secure.offer("films.csv", FILMS).replace("http:", "https:")

    with contextmanager(serving)(secure):
        assert "certificate verify failed" in cli("registry", "audit", url, "--name", "films").err
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert sha256(FILMS) in cli("registry", "audit", url, "--name", "films").out


def test_each_scale_is_fetched_for_itself(shelf, upstream):
    shelf.json("publish", "--scale", "tiny")
    upstream.offer("films.zip", b"changed")

    assert "has drifted" in shelf.cli("publish", "--scale", "small").err


def test_a_rerun_reads_every_object_and_neither_fetches_nor_writes(any_shelf, upstream):
    first, watched = any_shelf.json("publish"), FailingStore(any_shelf.store)

    again = any_shelf.on(watched).publish("films")

    assert (again["action"], again["manifest"], len(upstream.requests)) == ("unchanged", first["manifest"], 1)
    assert {verb for verb, _ in watched.calls} == {"read", "entries"}
    assert {("read", any_shelf.key(each["uri"])) for each in first["objects"]} <= set(watched.calls)


def test_a_dry_run_neither_fetches_nor_writes(shelf, upstream):
    intent = shelf.json("publish", "--dry-run")

    assert (intent["action"], intent["pointer_position"], len(intent["objects"])) == ("publish", 0, 2)
    assert (upstream.requests, (shelf.folder / "lake").exists()) == ([], False)


@pytest.mark.parametrize(("films", "n_requests"), [(FILMS, 0), (FILMS.upper(), 1)])
def test_files_that_lie_there_are_adopted_only_if_they_match(any_shelf, upstream, films, n_requests):
    any_shelf.store.create("reference/films/ratings.csv", RATINGS)
    any_shelf.store.create("reference/films/films.csv", films)

    published = any_shelf.json("publish")

    assert (len(upstream.requests), len(published["adopted"])) == (n_requests, 2 - 2 * n_requests)
    assert any_shelf.contents(published) == {"ratings.csv": RATINGS, "films.csv": FILMS}


def test_the_scale_is_the_argument_then_the_variable_then_small(shelf, monkeypatch):
    for scale in ("tiny", "small"):
        shelf.json("publish", "--scale", scale)
    assert shelf.json("resolve")["scale"] == "small"
    monkeypatch.setenv("DATASET_SCALE", "tiny")
    assert (shelf.json("resolve")["scale"], shelf.json("resolve", "--scale", "small")["scale"]) == ("tiny", "small")

    unpublished = shelf.cli("resolve", "--scale", "medium")
    assert (unpublished.status, unpublished.out) == (1, "")
    assert shelf.cli("resolve", "--scale", "huge").status == 2


def test_a_rollback_turns_to_a_whole_generation_of_the_same_locks_only(any_shelf):
    first, second = any_shelf.json("publish"), any_shelf.json("publish", "--refresh")
    any_shelf.store.replace(any_shelf.key(second["objects"][0]["uri"]), b"x")

    back = any_shelf.json("rollback", "--scale", "small", "--manifest", first["manifest"])

    assert [switch["action"] for switch in back["history"]] == ["publish", "refresh", "rollback"]
    assert any_shelf.json("resolve")["objects"] == first["objects"]
    assert "is damaged" in any_shelf.cli("rollback", "--manifest", second["manifest"]).err
    assert "never active" in any_shelf.cli("rollback", "--manifest", "f" * 64).err
    any_shelf.lock("ratings.csv", RATINGS)
    assert "other locks" in any_shelf.cli("resolve").err
    assert "other locks" in any_shelf.cli("rollback", "--manifest", first["manifest"]).err


def test_a_rollback_gets_past_a_damaged_pointer_whose_files_are_no_orphans(shelf):
    first, _ = shelf.json("publish"), shelf.json("publish", "--refresh")
    shelf.store.replace("reference/films/small/_pointer/00000002.json", b"{}")

    back = shelf.json("rollback", "--manifest", first["manifest"])

    assert (back["orphans"], len(back["ambiguous"])) == ([], 3)
    assert "(damaged)" in shelf.cli("history").out


def workbook():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        for year in ("2009", "2010"):
            pl.DataFrame({"user": [1, 2], "rating": [4.5, None]}).write_excel(book, year)
    return buffer.getvalue()


def parquet():
    pl.DataFrame({"user": [1, 2], "rating": [4.5, None]}).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


FILES = {
    "a.csv": lambda: b"user,rating\n1,4.5\n2,\n",
    "a.json.gz": lambda: gzip.compress(b'{"user": 1, "rating": 4.5}\n{"user": 2}\n'),
    "a.parquet": parquet,
    "a.xlsx": workbook,
}


@pytest.mark.parametrize("name", FILES)
def test_a_contract_holds_names_types_and_missing_values(shelf, name):
    (audited,) = shelf.lock(name, FILES[name]()).entry["schemas"].values()

    def publish(mode, *specs):
        fields = columns(*specs)
        shape = {"sheets": {"2009": fields, "2010": fields}} if name == "a.xlsx" else {"fields": fields}
        return restate(shelf, mode=mode, **shape)

    assert (audited.get("fields") or audited["sheets"]["2010"]) == columns("user int64", "rating float64 ?")
    assert "`rating` is not in the contract" in publish("exact", "user int64").err
    assert "`film` is missing" in publish("minimum", "film int64").err
    assert "`rating` is float64, not int64" in publish("minimum", "rating int64 ?").err
    assert "`rating` has missing values" in publish("minimum", "rating float64").err
    assert shelf.stored() == []
    assert publish("minimum", "user int64").status == 0


def test_a_contract_can_name_an_order_a_nested_field_and_a_sheet(shelf):
    assert "another order" in restate(shelf.lock("a.csv", b"a,b\n1,2\n"), fields=columns("b int64", "a int64")).err
    assert restate(shelf.lock("a.jsonl", b'{"a": {"b": "x"}}'), fields=columns("a.b string")).status == 0
    failed = restate(shelf.lock("a.xlsx", workbook()), sheets={"2011": columns("user int64")})
    assert "the sheet `2009` is not in the contract" in failed.err
    assert "the sheet `2011` is missing" in failed.err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mode: exact", "mode: minimum", "not the fingerprint of the contract"),
        ("url: http:", "url: ftp:", "Give an http://, https:// or file: URL"),
        ("url: http://", "url: http://user:secret@", "user or password"),
        ("name: films.csv", "name: ../films.csv", "stays in its folder"),
        ("name: films.csv", "name: ratings.csv", "two objects are named"),
        ("name: films.csv", "name: ratings.csv/films.csv", "the folder of another"),
        ("member: films.csv", "member: ratings.csv", "two objects are taken from"),
        ("archive: zip", "archive: zip\n        revision: 1.10", "in quotes"),
        ("schema: films", "schema: film", "Did you mean `films`?"),
        ("license:", "licence:", "Did you mean `license`?"),
    ],
)
def test_a_wrong_registry_is_refused_with_its_line(shelf, old, new, message):
    path = shelf.folder / "registry.yaml"
    path.write_text(path.read_text().replace(old, new))

    failed = shelf.cli("publish")

    assert failed.status == 2
    assert "registry.yaml, line " in failed.err
    assert message in failed.err


def test_a_revision_may_be_a_date_and_an_archive_that_lies_there_is_adopted(shelf, upstream):
    shelf.entry["artifacts"]["films"]["revision"] = date(2018, 9, 26)
    shelf.save().store.create("reference/films/mine.zip", upstream.files["/films.zip"])

    done = shelf.json("publish")

    assert (done["adopted"], upstream.requests) == (["ratings.csv", "films.csv"], [])
    assert json.loads(Path(done["manifest_uri"]).read_text())["artifacts"]["films"]["revision"] == "2018-09-26"


def test_the_generation_of_a_lost_switch_is_no_orphan(shelf):
    first = shelf.json("publish")
    shelf.json("publish", "--refresh")
    shelf.store.delete("reference/films/small/_pointer/00000001.json")

    found = shelf.json("history")

    assert (found["orphans"], first["manifest_uri"] in found["ambiguous"]) == ([], True)


def test_with_no_name_each_scale_is_verified_for_itself(shelf):
    shelf.json("publish", "--scale", "tiny")
    Path(shelf.json("publish")["manifest_uri"]).unlink()

    done = cli("-C", shelf.folder, "registry", "verify", "--json")

    assert (done.status, [each["scale"] for each in json.loads(done.out)]) == (1, ["tiny"])
    assert cli("-C", shelf.folder, "registry", "publish", "--scale", "huge").status == 2


@pytest.mark.parametrize("source", ["http://[::1", "http://127.0.0.1:port/a.csv", "tpch:1", "tpch:1..,2,3"])
def test_an_audit_refuses_what_is_no_source(source):
    assert cli("registry", "audit", source, "--name", "a").status == 2


@pytest.mark.parametrize(
    ("name", "content"),
    [("zeros.bin", bytes(2048)), ("a\xa0b.csv", b"<!DOCTYPE html>"), ("a.csv.gz", b"\x1f\x8b\x08\0" + b"\xff" * 20)],
)
def test_what_is_no_table_or_archive_is_locked_by_its_bytes(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)

    (artifact,) = Registry.audit(path, name="a")["datasets"]["a"]["artifacts"].values()

    assert artifact["objects"] == [{"name": name, "size_bytes": len(content), "sha256": sha256(content)}]


def test_tpch_is_generated_under_a_locked_version_with_locked_outputs(shelf):
    if not Path(sys.executable).with_name("tpchgen-cli").exists():
        pytest.skip("the tpch extra is not installed")
    shelf.declared = yaml.safe_load(cli("registry", "audit", "tpch:0.001,0.001,0.001", "--name", "films").out)
    entry = shelf.declared["datasets"]["films"]

    published = shelf.save().json("publish", "--scale", "tiny")

    sizes = {each["name"]: pl.read_parquet(each["uri"]).height for each in published["objects"]}
    # The specification: 25 nations, 5 regions, and 1,500,000 orders at a scale factor of 1.
    assert (len(sizes), sizes["nation.parquet"], sizes["region.parquet"], sizes["orders.parquet"]) == (8, 25, 5, 1500)
    entry["scales"]["medium"]["scale_factor"] = "0.003"
    assert "has drifted" in shelf.save().cli("publish", "--scale", "medium").err
    entry["generator"]["version"] = "tpchgen-cli 0.1"
    assert "the registry locks `tpchgen-cli 0.1`" in shelf.save().cli("publish", "--scale", "medium").err


@pytest.fixture
def resolver(shelf):
    yield from serving(Registry(shelf.folder).server(0))


def ask(resolver, body, method="POST", path="/v1/resolve", **headers):
    connection = http.client.HTTPConnection(*resolver.server_address)
    connection.request(method, path, body if isinstance(body, bytes) else json.dumps(body), headers)
    with connection.getresponse() as reply:
        return reply.status, json.load(reply)


def test_the_server_resolves_as_the_command_does_and_gives_no_partial_answer(shelf, resolver):
    question = {"dataset": "films", "expected_scale": "small"}
    assert (resolver.server_address[0], ask(resolver, question)[0], shelf.stored()) == ("127.0.0.1", 404, [])
    shelf.json("publish")
    resolved = shelf.json("resolve")
    assert ask(resolver, question) == (200, resolved)

    Path(resolved["objects"][1]["uri"]).write_text("changed")
    status, reply = ask(resolver, question)
    assert (status, list(reply)) == (409, ["error"])


def test_the_server_refuses_what_is_no_small_question(resolver):
    question = {"dataset": "films"}
    assert ask(resolver, b" " * 2**21)[0] == 413
    for wrong in (b"{", b"[]", b"[" * 4000, {"dataset": 1}, question | {"refresh": "yes"}, question | {"scale": "x"}):
        assert ask(resolver, wrong)[0] == 400
    assert ask(resolver, question, "PUT")[0] == 405
    assert ask(resolver, question, path="/v1/publish")[0] == 404
    assert ask(resolver, question, Host="elsewhere.example")[0] == 403


def beside(site, upstream, name, text):
    """A registry in the site's folder, on the site's lake."""
    shelf = Shelf(site.folder, upstream).lock(name, text.encode())
    shelf.on(shelf.store)
    return shelf


def test_a_sensor_dataset_reads_a_reference_dataset_and_names_its_manifest(site, upstream):
    beside(site, upstream, "mast.csv", "time,sid,temp\n" + lines("mast", minutes("09:00", 3)))
    site.configure(source={"path": "registry://films@tiny/*.csv"})
    with pytest.raises(SensorlakeError, match="registry publish films --scale tiny"):
        site.run("10:05")
    published = site.lake.registry.publish("films", "tiny")
    whole = (stored := Path(published["objects"][0]["uri"])).read_bytes()
    stored.write_bytes(whole.replace(b"10.1", b"99.9"))
    with pytest.raises(SensorlakeError, match="is damaged"):
        site.run("10:05")
    stored.write_bytes(whole)

    site.run("10:05")

    assert site.rows("raw", "temp") == [10.0, 10.1, 10.2]
    assert published["manifest"] in json.dumps(
        site.lake.explain("weather", "mast", "temp", at="2026-03-01T09:00Z"), default=str
    )
    assert site.run("10:06").n_deliveries == 0


def test_a_climatology_table_sets_the_flags_and_a_new_generation_makes_them_stale(site, upstream):
    table = "channel,first_month,last_month,suspect_min,suspect_max\ntemp,11,3,0,{}\nrain,1,12,0,1\n"
    shelf = beside(site, upstream, "normals.csv", table.format(10.15))
    site.configure(channels={"temp": {"unit": "degC", "checks": {"climatology": {"table": "registry://films"}}}})
    digest = site.lake.registry.publish("films")["manifest"]

    site.deliver("mast", minutes("09:00", 3)).run("10:05")
    assert site.rows("refined", "temp_qc_climatology") == [1, 1, 3]
    trace = site.lake.explain("weather", "mast", "temp", at="2026-03-01T09:00Z")
    assert trace["settings"]["checks"]["climatology"]["manifest"] == digest
    assert digest in site.cli("explain", "weather", "mast", "temp", "--at", "2026-03-01T09:00Z").out

    shelf.lock("normals.csv", table.format(10.05).encode()).json("publish")
    site.run("10:06")
    assert site.rows("refined", "temp_qc_climatology") == [1, 3, 3]

    shelf.lock("normals.csv", b"month,low\n1,2\n").json("publish")
    assert "row 1" in site.cli("run").err


def test_a_reference_dataset_is_an_asset_above_those_that_read_it(site, upstream):
    import dagster as dg

    from sensorlake.assets import build_definitions

    beside(site, upstream, "mast.csv", "time,sid,temp\n" + lines("mast", minutes("09:00", 3)))
    definitions = build_definitions(site.configure(source={"path": "registry://films@tiny/*.csv"}).folder)
    config = {"ops": {"reference__films": {"config": {"scale": "tiny"}}}}

    result = definitions.resolve_job_def("publish_reference_datasets").execute_in_process(config)

    (made,) = result.asset_materializations_for_node("reference__films")
    assert made.metadata["manifest"].value == site.lake.registry.resolve("films", "tiny")["manifest"]
    assert made.asset_key in definitions.resolve_asset_graph().get(dg.AssetKey(["weather", "staging"])).parent_keys
