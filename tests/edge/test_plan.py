"""`plan`, which needs no project."""

import json
import math

import numpy as np
import pytest

from sensorlake import edge
from sensors import times
from sites import SHARED, cli, needs_samples

FEED = ("--channels", 3, "--bits", 16, "--rate", "1kHz", "--devices", 4)


def planned(*arguments):
    done = cli("plan", *arguments, "--format", "json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_the_sizes_and_the_queue_follow_from_the_figures():
    plan = planned(*FEED, "--bandwidth", "1Mbit/s")

    n = (16 * 2**20 - 4096) // 6
    arrivals, service = 4 * 1000 / n, 125_000 / plan["chunk_bytes"]
    assert (plan["samples_per_chunk"], plan["chunk_raw_bytes"]) == (n, 4096 + 6 * n)
    assert 1 < plan["compression_ratio"] == plan["chunk_raw_bytes"] / plan["chunk_bytes"] < 16 / math.log2(16 * 4.13)
    assert plan["daily_bytes"] == pytest.approx(plan["chunk_bytes"] * arrivals * 86_400)
    assert plan["utilisation"] == pytest.approx(arrivals / service)
    assert plan["wait_seconds"] == pytest.approx(arrivals / service / (service - arrivals))
    assert plan["files_per_day"] == {"per_device": 4 * 24, "packed": 24}
    assert plan["files_per_day_compacted"]["per_device"] == 4 * math.ceil(plan["daily_bytes"] / 4 / 2**27)
    assert plan["layout"] == "per_device"


def test_an_overloaded_link_has_no_wait_and_says_so():
    assert planned(*FEED, "--bandwidth", "10kbps")["wait_seconds"] is None
    said = cli("plan", *FEED, "--bandwidth", "10kbps").out
    assert "without end" in said
    assert "no buffer cures that" in said


def test_many_slow_devices_are_advised_to_share_objects():
    plan = planned("--channels", 4, "--rate", 1 / 60, "--devices", 1000)
    assert (plan["layout"], plan["files_per_day"]) == ("packed", {"per_device": 24_000, "packed": 24})


def test_a_sample_file_gives_the_feed_and_is_what_compression_is_measured_on(tmp_path):
    counts = np.rint(np.random.default_rng(0).normal(0, 100, 20_000))
    samples = {"ts": times(20_000, 500), "a": counts, "b": counts[::-1]}
    (tmp_path / "sample.parquet").write_bytes(edge.serialize(samples).data)

    plan = planned(tmp_path / "sample.parquet", "--devices", 2)

    assert [plan[name] for name in ("channels", "bits", "rate", "devices")] == [2, 16, 500, 2]
    assert plan["entropy_bits"] == pytest.approx(math.log2(100 * math.sqrt(2 * math.pi * math.e)), rel=0.01)
    assert plan["compression_ratio"] == pytest.approx(80_000 / (tmp_path / "sample.parquet").stat().st_size, rel=0.02)


@needs_samples
def test_a_real_record_shows_its_rate():
    plan = planned(*(SHARED / "corpus/high-rate").glob("*.csv"))
    assert (plan["channels"], plan["rate"], plan["layout"]) == (6, 50_000, "per_device")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Give --channels and --rate"),
        (("--channels", 0, "--rate", 1), "--channels must be"),
        (("--channels", 1, "--rate", "0"), "no sample rate"),
        ((*FEED, "--bandwidth", "10M"), "bits or bytes"),
        ((*FEED, "--bandwidth", "-1"), "no speed"),
        ((*FEED, "--chunk-size", "1KiB"), "no room after its header"),
        (("nowhere.csv",), "nowhere.csv"),
    ],
)
def test_wrong_figures_are_refused(arguments, words):
    done = cli("plan", *arguments)
    assert done.status == 2
    assert words in done.err
