"""The routes that read give what the commands give."""

import io
import json
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sensorlake.query.catalog import TABLES
from sensorlake.server import reads
from serving import served
from sites import SIGNED, Site, at, minutes

CHANNELS = {"temp": {"unit": "degC", "checks": {"range": {"fail": [-40, 50]}}}, "rh": {"unit": "%"}}
ODD = "=1+1 <b>é&"


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("reads"), cadence="30m", channels=CHANNELS)
    site.deliver("a", [("09:00", 1, 50), ("09:30", 3, 60), ("10:00", 99, 70)]).deliver(ODD, [("09:00", 7, 40)])
    site.run("1 00:10")
    site.before = site.commit
    site.lake.review("weather", "a", "temp", start=at("09:30"), end=at("10:00"), reject=True, **SIGNED)
    site.run()
    with served(site) as server:
        yield site, server


def notices(reply):
    return json.loads(reply.headers["Sensorlake-Notices"])


def test_every_table_is_what_query_gives(both):
    site, server = both
    for table in TABLES:
        reply = server.get(f"datasets/weather/tables/{table}", format="parquet")
        assert_frame_equal(pl.read_parquet(io.BytesIO(reply.content)), site.query(table))
        assert len(server.get(f"datasets/weather/tables/{table}").json) == site.query(table).height


def test_a_table_is_narrowed_and_read_as_it_was(both):
    site, server = both
    asked = {"sid": ["a", ODD], "channel": "temp", "from": "2026-03-01T09:00", "to": "2026-03-01T10:00Z"}

    def means(**more):
        return {row["sid"]: row["mean"] for row in server.get("datasets/weather/tables/hourly", **asked, **more).json}

    assert (means(), means(as_of=site.before)) == ({"a": 1, ODD: 7}, {"a": 2, ODD: 7})
    assert len(server.get("datasets/weather/tables/raw?sid=&channel=&from=&to=&as_of=&format=").json) == 4


def test_csv_is_a_file_to_save_in_which_no_sid_is_a_formula(both):
    reply = both[1].get("datasets/weather/tables/raw", format="csv", sid=ODD)

    assert pl.read_csv(reply.content)["sid", "ts", "temp"].rows() == [(f"'{ODD}", "2026-03-01T09:00:00Z", 7)]
    assert reply.headers["Content-Disposition"] == 'attachment; filename="weather-raw.csv"'


def test_resample_diff_explain_and_status_give_what_their_commands_print(both):
    site, server = both

    def printed(*arguments):
        return json.loads(site.cli(*arguments, "--format=json").out)

    resampled = server.get("datasets/weather/resample", every="6h", sid="a", channel="rh", to="2026-03-01T12:00").json
    assert [row["mean"] for row in resampled if row["n"]] == [60]
    changes = server.get("datasets/weather/diff", table="hourly", since=site.before).json
    assert changes == printed("diff", "weather", "hourly", f"--since={site.before}")
    assert [(row["before"], row["after"]) for row in changes if row["statistic"] == "mean"] == [(2, 1)]
    trace = server.get("datasets/weather/explain", sid="a", channel="temp", at="2026-03-01T09:00Z").json
    assert trace == printed("explain", "weather", "a", "temp", "--at=2026-03-01T09:00Z")
    assert server.get("datasets/weather/status").json == printed("status")["weather"]


def test_what_a_command_would_warn_of_comes_in_a_header(both):
    server = both[1]

    assert notices(server.get("datasets/weather/tables/raw")) == []
    assert "no device `é`" in notices(server.get("datasets/weather/tables/raw", sid="é"))[0]
    assert "Nothing is approved" in notices(server.get("datasets/weather/tables/hourly", approved=True))[0]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("datasets/wether/status", 404, "Did you mean `weather`?"),
        ("datasets/weather/tables/hourli", 404, "Did you mean `hourly`?"),
        ("datasets/weather/diff?table=no&since=1", 404, "no table `no`"),
        ("datasets/weather/nothing", 404, "openapi.json"),
        ("datasets/weather/tables/raw?start=2026-03-01", 400, "`start` is not known"),
        ("datasets/weather/tables/raw?format=xml", 400, "`format`"),
        ("datasets/weather/tables/raw?from=soon", 400, "soon"),
        ("datasets/weather/tables/raw?channel=tmp", 400, "Did you mean `temp`?"),
        ("datasets/weather/tables/raw?as_of=999", 400, "no commit 999"),
        ("datasets/weather/tables/raw?timezone=Mars", 400, "Mars"),
        ("datasets/weather/tables/commits?wide=mean", 400, "no wide form"),
        ("datasets/weather/resample", 400, "`every` is required"),
        ("datasets/weather/resample?every=0h", 400, "0h"),
        ("datasets/weather/resample?every=1d&min_completeness=nan", 400, "completeness"),
        ("datasets/weather/explain?sid=b&channel=temp&at=2026-03-01", 400, "b"),
    ],
)
def test_a_wrong_question_is_told_why(both, path, status, words):
    reply = both[1].get(path)

    assert (reply.status, list(reply.json)) == (status, ["error"])
    assert words in reply.json["error"]


def test_the_server_follows_commits_settings_and_a_lake_that_is_made_anew(site):
    def temps():
        return [row["temp"] for row in server.get("datasets/weather/tables/raw").json]

    with served(site) as server:
        assert temps() == []
        site.deliver("a", minutes("00:00", 1, 5), "a.csv").run("01:10")
        assert temps() == [5]

        shutil.rmtree(site.folder / "lake")
        site.deliver("a", minutes("00:00", 1, 6), "a.csv").run()
        assert temps() == [6]

        site.configure(cadense="1m")
        refused = server.get("datasets/weather/tables/raw")
        assert refused.status == 409 and "Did you mean `cadence`?" in refused.json["error"]
        del site.dataset["cadense"]
        site.configure(channels={"temp": {"unit": "degC", "pii": True}})
        assert temps() == [None]


@pytest.mark.parametrize(("fault", "status"), [(KeyError("inner"), 500), (OSError(28, "No space left"), 503)])
def test_a_failure_amid_a_table_is_an_error_and_no_shorter_table(both, monkeypatch, fault, status):
    def failing(*_, **__):
        yield pl.DataFrame({"n": [1]})
        raise fault

    monkeypatch.setattr(reads, "query_batches", failing)
    # More often than there are turns at the gate, which a failure must give back.
    replies = [both[1].get("datasets/weather/tables/raw", format="csv") for _ in range(3)]

    assert [(reply.status, list(reply.json)) for reply in replies] == [(status, ["error"])] * 3
    assert "inner" not in replies[0].json["error"]
