"""Spectra, band levels, corrections and clocks."""

from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy import signal

from sensorlake import SensorlakeError, SettingsError
from sensorlake.derive.recompute import derive
from sensorlake.edge import export_manifest, import_manifest
from sensorlake.features.welch import Signal, Stretch
from sensorlake.settings.signal import Psd, Window
from sensors import fast_site, manifests, send, times, tone
from sites import SHARED, SIGNED_FLAGS, needs_samples

NOISE = np.random.default_rng(0).normal(size=36_000)


def spectrum(site, **options):
    rows = site.query("psd", **options)
    return rows["frequency"].to_numpy(), rows["psd"].to_numpy()


def ran(site, values, at="01:05", **timing):
    send(site, {"ts": times(len(values), **timing), "x": values})
    site.run(at=at)
    return site


def device_set(site, at, *flags):
    done = site.cli("device", "set", "weather", "a", "--at", f"2026-03-01T{at}Z", *flags, *SIGNED_FLAGS)
    assert done.status == 0, done.err


def test_a_sine_peaks_at_its_frequency_and_integrates_to_its_variance(tmp_path):
    site = ran(fast_site(tmp_path, {"segment": 1000}), 7 + tone(20_000, hertz=50, amplitude=3))

    frequency, density = spectrum(site)

    assert site.query("psd").columns[:5] == ["sid", "window", "channel", "frequency", "psd"]
    assert frequency[density.argmax()] == 50
    assert density.sum() * (frequency[1] - frequency[0]) == pytest.approx(3**2 / 2, rel=1e-9)


def test_a_whole_hour_matches_scipy_however_its_chunks_arrived(tmp_path):
    rows = pl.DataFrame({"ts": times(36_000, rate=10), "x": tone(36_000, 2, rate=10) + NOISE})
    whole, pieces = (fast_site(tmp_path / name, {"segment": 256}, cadence="100ms") for name in ("whole", "pieces"))
    send(whole, rows)
    whole.run(at="01:05")
    for hour, (start, stop) in enumerate([(20_001, 36_000), (0, 777), (500, 20_001)], 1):
        send(pieces, rows[start:stop], chunk_size="64KiB")
        pieces.run(at=f"0{hour}:05")

    frequency, density = signal.welch(rows["x"].to_numpy(), 10, nperseg=256)
    assert np.array_equal(spectrum(pieces), spectrum(whole))
    np.testing.assert_allclose(spectrum(whole), [frequency, density], rtol=1e-10)
    assert set(pieces.lake.diff("weather", "psd", since=pieces.commit - 8)["cause"]) == {"backlog"}


@pytest.mark.parametrize(
    ("psd", "arguments"),
    [
        ({"segment": 255, "window": "hamming", "overlap": 0}, {"window": "hamming", "noverlap": 0}),
        ({"segment": 256, "sided": "two", "overlap": 0.75}, {"return_onesided": False, "noverlap": 192}),
        ({"segment": 101, "sided": "two-sided", "overlap": 30}, {"return_onesided": False, "noverlap": 30}),
    ],
)
def test_the_options_mean_what_they_mean_to_scipy(tmp_path, psd, arguments):
    site = ran(fast_site(tmp_path, psd), NOISE[:5000])
    frequency, density = signal.welch(NOISE[:5000], 1000, nperseg=psd["segment"], **arguments)
    order = frequency.argsort()
    np.testing.assert_allclose(spectrum(site), [frequency[order], density[order]], rtol=1e-10)


@pytest.mark.parametrize("window", get_args(Window))
def test_every_window_is_scipys(window):
    whole = [Stretch(np.ones(999, bool))]
    for size in (64, 75):
        found = Signal(NOISE[:1000], whole, 1000, Psd(segment=size, window=window)).spectrum()
        np.testing.assert_allclose(found, signal.welch(NOISE[:1000], 1000, window, size), rtol=1e-9, atol=1e-25)


@pytest.mark.parametrize("gap", ["absent", "missing", "failed", "swapped"])
def test_no_segment_spans_a_gap(tmp_path, gap):
    site = fast_site(
        tmp_path, channels={"x": {"unit": "V", "psd": {"segment": 200}, "checks": {"range": {"fail": [-99, 99]}}}}
    )
    rows = pl.DataFrame({"ts": times(2001), "x": NOISE[:2001] + 50 * (np.arange(2001) >= 750)})
    if gap == "swapped":
        device_set(site, "00:00:00", "--serial", "1")
        device_set(site, "00:00:00.750", "--serial", "2")
    else:
        rows[750, "x"] = 1000 if gap == "failed" else None
    send(site, rows.drop_nulls() if gap == "absent" else rows)
    site.run(at="01:05")

    values = rows["x"].to_numpy()
    before, after = (
        signal.welch(run, 1000, nperseg=200)[1] for run in (values[:750], values[750 + (gap != "swapped") :])
    )
    assert set(site.rows("psd", "n_segments")) == {6 + 11}
    np.testing.assert_allclose(spectrum(site)[1], (6 * before + 11 * after) / 17, rtol=1e-9)


def test_each_device_and_hour_has_its_own_spectrum_and_a_short_run_has_none(tmp_path):
    site = fast_site(tmp_path, {"segment": 100})
    send(site, {"ts": times(2000, after=3599), "x": np.concatenate([tone(1000, 100), tone(1000, 200)])})
    send(site, {"ts": times(1099, after=3599), "x": tone(1099, 300)}, "b")
    site.run(at="02:05")

    found = site.query("bands").select("sid", pl.col("window").dt.hour(), "peak_frequency")
    assert found.rows() == [("a", 0, 100), ("a", 1, 200), ("b", 0, 300)]


@pytest.mark.parametrize(("rate", "cadence"), [(44_100, "23us"), (1024, "977us"), (996.5, "1ms")])
def test_the_frequencies_follow_the_true_rate_where_the_cadence_cannot_spell_it(tmp_path, rate, cadence):
    site = ran(fast_site(tmp_path, {"segment": 64}, cadence=cadence), NOISE[:5000], rate=rate, unit="ns")
    assert spectrum(site)[0][-1] == rate / 2


def test_each_band_has_its_rms_peak_and_crest_factor(tmp_path):
    psd = {"segment": 1000, "bands": {"low": [10, 100], "high": [100, 500], "beyond": [600, 700]}}
    values = 5 + tone(10_000, 25, amplitude=4) + tone(10_000, 250, amplitude=0.5)

    found = {row["band"]: row for row in ran(fast_site(tmp_path, psd), values).query("bands").to_dicts()}

    levels = {
        name: [row[key] for key in ("rms", "peak", "crest_factor", "peak_frequency")] for name, row in found.items()
    }
    assert levels["low"] == pytest.approx([4 / 2**0.5, 4, 2**0.5, 25])
    assert levels["high"] == pytest.approx([0.5 / 2**0.5, 0.5, 2**0.5, 250])
    peak = np.abs(values - 5).max()
    assert levels["all"] == pytest.approx([values.std(), peak, peak / values.std(), 25])
    assert levels["beyond"] == [None] * 4


def test_a_transfer_function_is_divided_out_of_the_spectrum_and_of_nothing_before_it(tmp_path):
    site = ran(fast_site(tmp_path, {"segment": 100}), NOISE[:4000])
    device_set(site, "00:00:00", "--transfer", "x=0:1,400:0.5")
    site.run()

    frequency, density = signal.welch(NOISE[:4000], 1000, nperseg=100)
    undone = density / np.maximum(0.5, 1 - frequency / 800) ** 2
    np.testing.assert_allclose(spectrum(site)[1], undone, rtol=1e-10)
    assert site.rows("bands", "rms") == pytest.approx([(undone.sum() * 10) ** 0.5])
    assert site.rows("raw", "x") == site.rows("refined", "x") == NOISE[:4000].tolist()
    (manifest,) = manifests(site, "psd")
    said = manifest["conventions"]["x"]
    assert (said["sided"], said["scaling"], said["units"], said["segment"]) == ("one", "density", "V^2/Hz", 100)
    assert [each["points"] for each in said["transfer_function"]["applied"]] == [[[0, 1], [400, 0.5]]]
    assert (manifest["units"], manifests(site, "raw")[0]["conventions"]) == ({"x": "V^2/Hz"}, {})


def test_a_transfer_function_that_changes_within_an_hour_applies_to_its_own_segments(tmp_path):
    site = fast_site(tmp_path, {"segment": 100})
    device_set(site, "00:00:01", "--transfer", "x=0:2")
    ran(site, np.concatenate([tone(1000), 2 * tone(1000)]))
    assert site.rows("bands", "rms", "peak") == [pytest.approx((0.5**0.5, 1))]


def test_mixing_conventions_is_an_error(tmp_path):
    site = ran(fast_site(tmp_path, {"segment": 100}), NOISE[:2000], after=3599, at="02:05")
    one_sided, (before,) = site.query("psd"), manifests(site, "psd")
    site.configure(channels={"x": {"unit": "V", "psd": {"segment": 100, "sided": "two"}}}).run(ingest_only=True)
    dataset = site.lake._project.dataset("weather")
    derive(dataset, "psd", dataset.head().closed[:1])

    with pytest.raises(SensorlakeError, match=r"mix conventions: one-sided in V\^2/Hz, and two-sided"):
        site.query("psd")
    site.run()
    assert set(site.rows("psd", "sided")) == {"two"}
    with pytest.raises(SensorlakeError, match="mix conventions"):
        import_manifest(manifests(site, "psd")[0], "lenient", like=before)
    with pytest.raises(SensorlakeError, match="mix conventions"):
        export_manifest(pl.concat([one_sided, site.query("psd")]))


def test_the_environment_is_corrected_for_in_refined_against_the_reference_of_the_state(tmp_path):
    correction = {"temp": {"offset": 0.5, "gain": 0.1, "reference": 20}}
    site = fast_site(tmp_path, channels={"x": {"unit": "V", "correction": correction}, "temp": {"unit": "degC"}})
    device_set(site, "00:00:00.003", "--ref-cond", "temp=30")
    send(site, {"ts": times(4), "x": [7.0, 19.0, 3.0, 19.0], "temp": [20.0, 30.0, None, 30.0]})
    site.run(at="01:05")

    assert site.rows("raw", "x") == [7, 19, 3, 19]
    assert site.rows("refined", "x") == [7, 7, None, 19]
    assert manifests(site, "refined")[0]["conventions"] == {"x": {"correction": correction}}
    site.configure(channels={"x": {"unit": "V"}, "temp": {"unit": "degC"}}).run()
    assert site.rows("refined", "x") == [7, 19, 3, 19]


def test_the_monotonic_clock_is_kept_checked_and_gives_jitter_and_skew(tmp_path):
    site = fast_site(tmp_path, channels={"x": {"unit": "V"}, "tau_mono": None})
    # The wall clock gains 100 ppm. The device restarts after 20 s.
    elapsed = np.arange(30_000) / 1000 / 1.0001 + NOISE[:30_000] * 1e-5
    tau = np.where(np.arange(30_000) < 20_000, 5000 + elapsed, elapsed - 19)
    send(site, {"ts": times(30_000), "x": NOISE[:30_000], "tau_mono": tau})
    site.run(at="01:05")

    refined, clock = site.query("refined"), site.window("00:00", "clocks")
    assert (refined["tau_mono"].to_list(), refined["ts"].to_list()) == (tau.tolist(), times(30_000).to_list())
    assert (refined["tau_mono_qc_monotonic"] == 4).arg_true().to_list() == [20_000]
    assert (clock.n, clock.n_backward) == (30_000, 1)
    assert (clock.skew_ppm, clock.jitter, clock.interval) == pytest.approx((100, 2**0.5 * 1e-5, 1e-3), rel=0.02)
    assert clock.ts_jitter < 1e-12


@pytest.mark.parametrize(
    ("channels", "words"),
    [
        ({"x": {"unit": "V", "psd": {"segment": 64, "overlap": 64}}}, "`overlap` is a fraction"),
        ({"x": {"unit": "V", "psd": {"segment": 64, "bands": [[9, 3]]}}}, "band `9-3` is empty"),
        ({"x": {"kind": "text", "psd": {"segment": 64}}}, "has no spectrum"),
        ({"x": {"unit": "V", "correction": {"tmp": {"reference": 1}}}, "temp": {"unit": "K"}}, "Did you mean `temp`"),
        ({"tau_mono": {"unit": "V"}}, "is a clock"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, channels, words):
    with pytest.raises(SettingsError, match=words):
        fast_site(tmp_path, channels=channels).run()


@needs_samples
def test_a_50_khz_record_keeps_every_nanosecond_and_has_its_spectrum(tmp_path):
    (path,) = (SHARED / "corpus/high-rate").glob("*.csv")
    site = fast_site(
        tmp_path,
        start="2020-02-24T18:00:00Z",
        end="2020-02-24T19:00:00Z",
        cadence="20us",
        sources=[{"path": str(path), "sid": {"value": "modaq"}, "timezone": "UTC"}],
        channels={"va": {"from": "MODAQ_Va_V", "unit": "V", "psd": {"segment": 2500}}},
    )
    site.run()

    stamps, volts = zip(*(line.split(",")[:2] for line in path.read_text().splitlines()[1:]), strict=True)
    for table in ("raw", "refined"):
        assert np.array_equal(site.query(table)["ts"].to_numpy(), np.array(stamps, "datetime64[ns]"))
    printed = [
        line.split(",")[1] for line in site.cli("query", "weather", "raw", "--format", "csv").out.splitlines()[1:]
    ]
    assert np.array_equal(
        np.array([each[:-1] for each in printed], "datetime64[ns]"), np.array(stamps, "datetime64[ns]")
    )
    np.testing.assert_allclose(spectrum(site), signal.welch(np.array(volts, float), 50_000, nperseg=2500), rtol=1e-6)
    assert site.rows("bands", "peak_frequency") == [60]
