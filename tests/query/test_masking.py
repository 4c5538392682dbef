import json
from pathlib import Path

import polars as pl
import pytest
import yaml

from sensorlake.query.catalog import TABLES
from sensorlake.query.masking import Mask
from sites import SIGNED, SIGNED_FLAGS, Site, minutes

# Every value of the private channel, every statistic of it and the position has these digits, and nothing else does.
SECRET = "7.391"
HOUR = "2026-03-01T00:00:00Z"


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """Labelled only after its last run."""
    site = Site(
        tmp_path_factory.mktemp("private") / "site", channels={"temp": {"unit": "degC"}, "pulse": {"unit": "1"}}
    )
    site.deliver("a", [(time, 20.5, 67.391) for time, _ in minutes("00:00", 2)], "a.csv")
    site.append("a.csv", "2026-03-01 00:02:00,a,20.5,67.391 bpm\nnever,a,20.5,67.391\n")
    site.cli("device", "set", "weather", "a", "--at", HOUR, "--position", "47.391,17.391", *SIGNED_FLAGS)
    site.run(at="1 00:05")
    site.before = site.commit
    site.deliver("a", [(time, 21.5, 77.391) for time, _ in minutes("00:00", 2)], "b.csv").run(at="1 00:10")
    channels = {"temp": {"unit": "degC"}, "pulse": {"unit": "1", "pii": True}}
    return site.configure(channels=channels, positions={"pii": True})


def test_no_table_shows_a_labelled_value_now_or_in_the_past(private):
    telling = set()
    for table in TABLES:
        for as_of in (None, private.before):
            assert not any(SECRET in text for text in cells(private.query(table, as_of=as_of))), table
        if any(SECRET in text for text in cells(private.query(table, unmask=True))):
            telling.add(table)
    assert telling >= {"raw", "versions", "refined", "hourly", "daily", "network_daily"}
    assert telling >= {"rejected", "unreadable", "device_states"}


def cells(rows):
    return [str(cell) for row in rows.rows() for cell in row if isinstance(cell, str | float)]


def test_other_channels_counts_and_verdicts_stay(private):
    assert private.rows("hourly", "channel", "mean", "std", "n") == [
        ("pulse", None, None, 2),
        ("temp", 21.166666666666668, pytest.approx(3**-0.5), 3),
    ]
    assert private.rows("refined", "temp", "pulse", "pulse_qc")[0] == (21.5, None, 2)
    assert private.query("raw").schema == private.query("raw", unmask=True).schema


@pytest.mark.parametrize(
    "command",
    [
        ("query", "weather", "raw"),
        ("diff", "weather", "hourly", "--since", "2026-03-02T00:06Z"),
        ("diff", "weather", "refined", "--since", "2026-03-02T00:06Z"),
        ("explain", "weather", "a", "pulse", "--at", HOUR),
        ("explain", "weather", "a", "pulse", "--at", HOUR, "--table", "refined"),
        ("explain", "weather", "a", "pulse", "--at", HOUR, "--table", "daily", "--format", "json"),
        ("explain", "weather", "a", "temp", "--at", HOUR, "--format", "json"),
        ("retract", "weather", "--path", "b.csv", "--dry-run", *SIGNED_FLAGS),
    ],
)
def test_a_command_masks_unless_it_is_asked_not_to(private, command):
    masked, open_ = private.cli(*command), private.cli(*command, "--unmask")
    assert (masked.status, SECRET in masked.out, SECRET in open_.out) == (0, False, True)
    assert "--unmask" not in open_.err
    assert "--dry-run" in command or "Masked as personal data: pulse, positions" in masked.err


def test_a_trace_keeps_its_files_and_says_that_it_is_masked(private):
    trace = json.loads(private.cli("explain", "weather", "a", "pulse", "--at", HOUR, "--format", "json").out)
    assert (trace["masked"], trace["number"]["n"]) == (True, 2)
    assert [file["path"] for file in trace["deliveries"]] == ["inbox/a.csv", "inbox/b.csv"]


def test_a_label_recomputes_nothing_and_can_be_taken_off(site):
    site.deliver("a", minutes("00:00", 2, 5.0)).run(at="01:05")
    assert not any(site.configure(channels={"temp": {"unit": "degC", "pii": True}}).run(**SIGNED).recomputed.values())
    assert site.rows("raw", "temp") == [None, None]
    assert site.configure(channels={"temp": {"unit": "degC"}}).rows("raw", "temp") == [5, 5]


def test_what_is_computed_from_a_labelled_channel_is_masked_and_so_is_its_past_once_it_is_gone(site):
    read = {"temp": {"unit": "degC"}, "pulse": {"unit": "1", "pii": True}}
    computed = {"twice": {"unit": "1", "derive": "2 * pulse"}, "fourfold": {"unit": "1", "derive": "2 * twice"}}
    site.configure(channels=read | computed).deliver("a", [("00:00", 20, 60)], columns=read).run(at="01:05")
    assert site.rows("refined", "temp", "twice", "fourfold") == [(20, None, None)]
    assert site.rows("refined", "fourfold", unmask=True) == [240]
    assert site.configure(channels={"temp": read["temp"]}).rows("refined", "pulse", "fourfold") == [(None, None)]


def test_the_error_of_a_quarantined_file_keeps_its_place_and_quotes_nothing(site):
    site.configure(channels={"temp": {"unit": "degC"}, "pulse": {"unit": "1", "pii": True}})
    site.deliver("a", [("00:00", 20, 60)], "good.csv").write("shifted.csv", "time,sid,pulse\n67.391 bpm,a,1\n")
    site.run(at="01:05")
    assert SECRET in site.rows("deliveries", "error", unmask=True)[1]

    assert site.rows("deliveries", "error") == [
        None,
        "inbox/shifted.csv, line 2: the cause is masked, as it may quote personal data. "
        "Query `deliveries` with --unmask to see it.",
    ]
    files = site.lake.report("weather"), Path(site.lake.export("weather", "deliveries", "csv"))
    for shown in (site.cli("status").out, *(file.read_text() for file in files)):
        assert "shifted.csv, line 2: the cause is masked" in shown
        assert "67.391 bpm" not in shown


def test_a_column_that_no_table_has_declared_is_masked_with_its_channel():
    rows = pl.DataFrame({"channel": ["pulse", "temp"], "n": [1, 2], "n_like_a_count": [70.0, 20.0]})

    shown = Mask(frozenset({"pulse"}))(rows, TABLES["hourly"].roles)

    assert shown.rows() == [("pulse", 1, None), ("temp", 2, 20.0)]


def test_the_run_that_quarantines_a_file_masks_its_cause(site):
    site.configure(channels={"pulse": {"unit": "1/min", "pii": True}}).write("a.csv", f"{SECRET},1\n{SECRET},2\n")

    said = site.cli("run").err

    assert "a.csv" in said and "masked" in said and SECRET not in said


@pytest.mark.parametrize(
    ("theirs", "is_masked"),
    [
        ("inbox/**/*", True),
        ("./inbox/a.csv", True),
        ("inbox/**/a.csv", True),
        ("inbox/*.dat", False),
        ("ward/*", False),
    ],
)
def test_lines_are_masked_where_another_dataset_may_take_personal_data_from_the_same_files(site, theirs, is_masked):
    site.configure(source={"path": "inbox/*.csv"})
    site.write("a.csv", "time,sid,temp,pulse\n2026-03-01 00:00,a,20,67.391\nnever,a,20,67.391\n").run(at="00:30")
    ward = {"channels": {"pulse": {"unit": "1", "pii": True}}, "sources": [{"path": theirs, "timezone": "UTC"}]}
    datasets = {"weather": site.dataset, "ward": site.dataset | ward}
    (site.folder / "sensorlake.yaml").write_text(yaml.safe_dump(site.project | {"datasets": datasets}))

    assert site.rows("rejected", "text") == [None if is_masked else "never,a,20,67.391"]
    assert site.rows("rejected", "text", unmask=True) == ["never,a,20,67.391"]
    assert site.rows("raw", "temp") == [20]
