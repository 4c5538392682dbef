"""Each alarm is told once, by name, and again when it is over."""

import json
import os
import shutil

import yaml

from sensorlake.monitoring.told import Told
from sensorlake.store import LocalStore
from sites import SIGNED, at


def hour(site, n, sids, *options):
    """These devices deliver an hour, and cron runs."""
    site.configure(cadence="1h").write(
        f"{n}.csv", "time,sid,temp\n" + "".join(f"{at(f'{n}:00')},{s},1\n" for s in sids)
    )
    site.now = at(f"{n + 1}:05")
    return site.cli(*options, "run")


def test_each_silent_station_is_told_once_and_again_when_it_is_back(site, mail):
    hour(site, 0, "abc")
    assert mail.taken() == []
    hour(site, 1, "ab")
    (first,) = mail.taken()
    assert first.startswith("sensorlake: test/weather needs a person\n")
    assert "\n    sensorlake device retire weather c --at 2026-03-01T01:00:00Z --by WHO --reason WHY\n" in first

    site.now = at("03:05")
    assert (site.cli("run", "--dry-run").status, mail.taken()) == (0, [])
    hour(site, 2, "a")
    (second,) = mail.taken()
    assert ("b has been silent" in second, "c has been" in second, "2 things need" in second) == (True, False, True)
    assert (site.cli("run").status, mail.taken()) == (0, [])

    site.lake.acknowledge("weather", "b", **SIGNED)
    hour(site, 3, "ac")
    (last,) = mail.taken()
    assert "is well again.\nOver: c has been silent since 2026-03-01T01:00:00Z.\nAcknowledged by tester" in last


def test_a_failed_send_is_tried_again_for_that_address_alone_and_its_url_is_never_shown(
    site, mail, webhook, monkeypatch
):
    monkeypatch.setenv("SENSORLAKE_ALERTS", f"{os.environ['SENSORLAKE_ALERTS']}, nosuch://secret-word@127.0.0.1")
    hour(site, 0, "ab")
    mail.answer = "451 Try later"
    done = hour(site, 1, "a", "-v")
    assert done.status == 0
    assert "Address 1 in SENSORLAKE_ALERTS took no alert" in done.err
    assert "Address 2 in SENSORLAKE_ALERTS is no Apprise URL" in done.err
    assert not [word for word in ("secret", "127.0.0.1") if word in done.out + done.err]

    mail.answer = "250 OK"
    assert "Address 2" in site.run().warnings[0]
    assert ["b has been silent" in each for each in mail.taken()] == [True]
    assert [json.loads(body)["kinds"] for body in webhook.bodies] == [["gap"]]
    assert not [path for path in site.folder.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]


def test_one_run_makes_one_message_that_names_every_device_of_every_dataset(site, mail):
    sids = [f"mast-{n}" for n in range(13)]
    hour(site, 0, sids)
    twice = site.project | {"datasets": {"weather": site.dataset, "other": site.dataset}}
    (site.folder / "sensorlake.yaml").write_text(yaml.safe_dump(twice))
    site.now = at("02:05")
    site.cli("run")

    (message,) = mail.taken()
    assert message.count("In all, 13 things need a person.") == 2
    assert all(sid in message for sid in sids)


def test_what_stops_a_run_is_told_once_and_ends_no_other_finding(site, mail):
    hour(site, 0, "ab")
    hour(site, 1, "a")
    mail.taken()
    ledger, settings = site.folder / "lake/_ledger/test/weather", site.folder / "sensorlake.yaml"
    for path, cause in ((max(ledger.glob("commits/*")), "is damaged"), (settings, "No run can start")):
        whole = path.read_bytes()
        path.unlink()
        path.write_bytes(b"x" + whole)
        assert 0 not in (site.cli("run").status, site.cli("run").status)
        assert [(cause in each, "Over" in each) for each in mail.taken()] == [(True, False)]

        path.write_bytes(whole)
        site.cli("run")
        assert [("Over" in each, "silent" in each) for each in mail.taken()] == [(True, False)]

    shutil.rmtree(site.folder / "lake")
    (site.folder / "lake").touch()
    assert 0 not in (site.cli("run").status, site.cli("run").status)
    assert ["can't be written" in each for each in mail.taken()] == [True]


def test_of_those_who_looked_at_once_only_one_may_send(tmp_path):
    first, second, slow = (Told(LocalStore(tmp_path), "told") for _ in range(3))

    assert (first.claim(), second.claim(), Told(LocalStore(tmp_path), "told").claim()) == (True, False, False)
    first.settle({})
    assert (slow.claim(), Told(LocalStore(tmp_path), "told").claim()) == (False, True)
