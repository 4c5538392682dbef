"""WAV and FLAC as sources."""

import io
import wave

import numpy as np
import pytest
import soundfile

from sensors import START_NS, fast_site, tone

COUNTS = np.array([[0, 1], [-32768, 32767], [-9999, -999], [5, -5]], np.int16)


def wav(samples=COUNTS, rate=48_000):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return buffer.getvalue()


def recorded(samples, format, subtype):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, 48_000, subtype, format=format)
    return buffer.getvalue()


def recorder(folder, psd=None, **source):
    channels = {"left": {"from": "ch1", "unit": "count", "psd": psd}, "ch2": {"unit": "count"}}
    sources = [{"path": "inbox/**/*", "sid": {"value": "mic"}} | source]
    return fast_site(folder, cadence="21us", sources=sources, channels=channels)


@pytest.mark.parametrize(
    ("data", "samples"),
    [
        (wav() + b"LIST\4\0\0\0INFO", COUNTS),
        (recorded(COUNTS, "FLAC", "PCM_16"), COUNTS),
        (recorded(COUNTS, "FLAC", "PCM_24"), COUNTS.astype(int) * 256),
        (recorded(COUNTS / 4, "WAV", "FLOAT"), COUNTS / 4),
    ],
    ids=["wav", "flac", "flac-24", "wav-float"],
)
def test_the_samples_are_the_files_own_numbers_at_its_own_rate(tmp_path, data, samples):
    site = recorder(tmp_path).write("20260301T000001Z.bin", data)
    site.run(at="00:30")

    raw = site.query("raw")
    assert np.array_equal(raw.select("left", "ch2").to_numpy(), samples)
    assert (raw["ts"].to_physical() - START_NS - 10**9).to_list() == [0, 20_833, 41_667, 62_500]


@pytest.mark.parametrize(
    ("name", "source", "seconds"),
    [
        ("AUDIO_20260301_010002.WAV", {"timezone": "+01:00"}, 2),
        ("2026-03-01T01-00-02.25+01:00.wav", {}, 2.25),
        ("2026/03/01/000003.wav", {"timezone": "UTC"}, 3),
        ("20260101_000000/20260301T000004Z.wav", {"timezone": "+09:00"}, 4),
        ("20260301T000006Z-20260301T000106Z.wav", {}, 6),
        ("5123.260301000005.wav", {"start_time": r"\.(\d{12})\.", "time_format": "%y%m%d%H%M%S", "timezone": "UTC"}, 5),
    ],
)
def test_the_start_comes_from_the_path(tmp_path, name, source, seconds):
    site = recorder(tmp_path, **source).write(name, wav())
    site.run(at="00:30")
    assert site.query("raw")["ts"].to_physical()[0] == START_NS + int(seconds * 10**9)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("take-1.wav", wav(), "`start_time`"),
        ("20260301_000000.wav", wav(), "timezone"),
        ("20260301T000000Z.wav", wav()[:30], "cut short or damaged"),
        ("20260301T000000Z.flac", recorded(np.sin(np.arange(20_000)) / 2, "FLAC", "PCM_16")[:-900], "cut short"),
        ("20260301T000000Z.wav", wav() + b"\1\2" * 50, "leaves out the last 100 bytes"),
    ],
    ids=["no start", "no zone", "half a header", "half a stream", "a length that was not brought up to date"],
)
def test_a_file_that_leaves_something_open_is_quarantined(tmp_path, name, data, words):
    (error,) = recorder(tmp_path).write(name, data).run(at="00:30").quarantined.values()
    assert name in error
    assert words in error


def test_a_recording_in_two_files_has_one_spectrum_at_the_rate_of_the_files(tmp_path):
    samples = np.rint(tone(16_000, 1000, 20_000, rate=8000)).repeat(2).reshape(-1, 2)
    site = recorder(tmp_path, {"segment": 800}).configure(cadence="125us")
    site.write("20260301T000000Z.wav", wav(samples[:8000], 8000)).write(
        "20260301T000001Z.wav", wav(samples[8000:], 8000)
    )
    site.run(at="01:05")

    assert site.rows("bands", "peak_frequency") == [1000]
    assert set(site.rows("psd", "n_segments")) == {39}
