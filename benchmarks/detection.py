"""What `run`, `suggest --write` and `run` find in real readings. SENSORLAKE_SAMPLES names the folder of samples."""

import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

import sensorlake

from .measure import SAMPLES, report
from .scoring import Score, against_labels, planted, shares_flagged

_CHANNELS = ["temp", "cond", "ph", "do"]
_MIDDLE = datetime(2019, 6, 1, tzinfo=UTC)


def main() -> None:
    if not (SAMPLES / "cases" / "logan").is_dir():
        print("      skipped: the sample files are not here")
        return
    _vlinder(SAMPLES / "corpus" / "network-vlinder")
    _logan(SAMPLES / "cases" / "logan")


def _refined(rows: pl.DataFrame, learn_from: pl.Expr | bool = True) -> pl.DataFrame:
    """The flags of all rows, under the checks that are suggested while only some of them have arrived."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _deliver(folder, rows)
        sensorlake.init(folder, folder / "inbox", name="it")
        with open(folder / "sensorlake.yaml", "a", encoding="utf-8") as settings:
            settings.write("    lateness_horizon: none\n")
        lake = sensorlake.open(folder)
        _deliver(folder, rows.filter(learn_from))
        lake.run()
        lake.suggest("it", write=True)
        _deliver(folder, rows)
        lake.run()
        return lake.query("it", "refined")


def _deliver(folder: Path, rows: pl.DataFrame) -> None:
    shutil.rmtree(folder / "inbox", ignore_errors=True)
    (folder / "inbox").mkdir()
    for (sid,), own in rows.group_by("sid"):
        own.write_csv(folder / "inbox" / f"{sid}.csv")


def _logan(case: Path) -> None:
    numbers = dict.fromkeys(_CHANNELS, pl.Float64)
    rows = pl.concat(
        pl.read_csv(file, try_parse_dates=True, schema_overrides=numbers) for file in sorted(case.glob("*.gz"))
    )
    labels = pl.read_csv(case / "labels.csv", try_parse_dates=True)
    score = against_labels(_refined(rows), labels, _CHANNELS)
    report("Logan River", str(score), "F1 0.68, and 1%", holds=score.f1 >= 0.68 and score.excess <= 0.01)

    halves = [pl.col("ts") < _MIDDLE, pl.col("ts") >= _MIDDLE]
    sites = [pl.col("sid") == sid for sid in rows["sid"].unique().sort()]
    for what, parts in {"half of the year": halves, "site": sites}.items():
        scores = (against_labels(_refined(rows, ~part).filter(part), labels, _CHANNELS) for part in parts)
        print(f"      each {what}, with checks from the rest: {sum(scores, Score())}", flush=True)


def _vlinder(corpus: Path) -> None:
    time = pl.concat_str("Datum", "Tijd (UTC)", separator=" ").str.to_datetime(time_zone="UTC")
    files = {"testdata_okt_small.csv": ",", "vlinders_okt_small_part_two.csv": ";"}
    rows = pl.concat(
        pl.read_csv(corpus / name, separator=separator, infer_schema=False).select(
            sid="Vlinder", ts=time, temp=pl.col("Temperatuur").cast(pl.Float64)
        )
        for name, separator in files.items()
    ).unique(["sid", "ts"], keep="last")
    for seed, sizes in ((11, (2, 8)), (12, (2, 8)), (13, (1.5, 2.5))):
        faulty = planted(rows, seed, sizes)
        shares = shares_flagged(_refined(faulty.drop("fault")), faulty)
        rest = shares.pop("none")
        figure = ", ".join([*(f"{fault} {share:.1%}" for fault, share in shares.items()), f"the rest {rest:.2%}"])
        measure = f"Vlinder with faults of {sizes[0]} to {sizes[1]} degrees, readings flagged"
        report(measure, figure, "80% of each, and under 1%", holds=min(shares.values()) >= 0.8 and rest < 0.01)
