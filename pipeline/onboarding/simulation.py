"""A weather network with the usual troubles: a spike, a stuck sensor, a swap, an outage and its backlog."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ..model.time import HOUR, iso
from ..settings import FILE_NAME

MARK = "# A simulated network, written by `sensorlake demo`."
DATASET = "weather"
CADENCE = timedelta(minutes=5)
# Latitude, longitude, and how much warmer than the others each station stands.
STATIONS = {
    "airfield": (51.204, 2.871, 0.4),
    "dunes": (51.243, 2.964, -0.3),
    "harbour": (51.232, 2.929, 0.1),
    "orchard": (51.181, 2.993, -0.6),
    "polder": (51.167, 2.912, -0.9),
    "town-hall": (51.225, 2.913, 1.3),
}
SPIKING, STUCK, CUT_OFF, SWAPPED = "airfield", "orchard", "harbour", "polder"
# What the probe that was swapped in reads too much.
NEW_PROBE_BIAS = 0.8
_SETTINGS = """\
{mark}
project: demo
lake: lake
datasets:
  weather:
    start: {start}
    cadence: 5m
    sources:
      - path: inbox/*.csv
        timezone: UTC
        sid: {{column: station}}
    channels:
      temp:
        unit: degC
        desc: Air temperature at 2 m
        checks:
          range: {{suspect: [-20, 38], fail: [-40, 50]}}
          spike: {{suspect: 2, fail: 8}}
          rate_of_change: {{suspect: 0.01}}
          flat_line: {{tolerance: 0.02, suspect: 1h, fail: 2h}}
      humidity:
        unit: percent
        desc: Relative humidity
        checks:
          range: {{fail: [1, 100]}}
      wind_dir: {{unit: degree, kind: direction, desc: Wind direction}}
      rain: {{unit: mm, kind: total, desc: Rain in the interval}}
"""


@dataclass(frozen=True)
class Network:
    """Its readings end at `now`. The troubles fall on a day that is over, an hour before `now` too."""

    folder: Path
    now: datetime

    @property
    def troubled_day(self) -> datetime:
        return (self.now - 2 * HOUR).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(1)

    @property
    def start(self) -> datetime:
        return self.troubled_day - timedelta(1)

    @property
    def outage(self) -> tuple[datetime, datetime]:
        return self.troubled_day + 11 * HOUR, self.troubled_day + 17 * HOUR

    @property
    def swap(self) -> tuple[datetime, datetime]:
        """When one station's logger failed, and when another took its place. What lies between is lost."""
        return self.start + 5 * HOUR, self.start + 10 * HOUR

    def write_settings(self) -> None:
        (self.folder / "inbox").mkdir(parents=True, exist_ok=True)
        (self.folder / FILE_NAME).write_text(_SETTINGS.format(mark=MARK, start=iso(self.start)))

    def deliver(self, until: datetime) -> None:
        """Brings each logger's file up to a time. What the outage kept back is not in it."""
        for station, rows in self._readings.items():
            is_lost = (pl.col("station") == SWAPPED) & pl.col("time").is_between(*self.swap, closed="left")
            sent = rows.filter(pl.col("time") <= until, ~self._is_cut_off(), ~is_lost)
            self._write(f"{station}.csv", sent)

    def deliver_backlog(self) -> None:
        """Someone has fetched the memory card of the station that was cut off."""
        self._write(f"{CUT_OFF}-card.csv", self._readings[CUT_OFF].filter(self._is_cut_off()))

    def _is_cut_off(self) -> pl.Expr:
        return (pl.col("station") == CUT_OFF) & pl.col("time").is_between(*self.outage, closed="left")

    def _write(self, name: str, rows: pl.DataFrame) -> None:
        rows.write_csv(self.folder / "inbox" / name, datetime_format="%Y-%m-%d %H:%M:%S")

    @cached_property
    def _readings(self) -> dict[str, pl.DataFrame]:
        times = pl.datetime_range(self.start, self.now, CADENCE, eager=True)
        hours = np.arange(len(times)) * (CADENCE / HOUR)
        daily = np.cos((hours - 14.5) * np.pi / 12)
        front, showers = np.sin(hours / 13), np.clip(np.sin((hours - 18) / 4.1) - 0.8, 0, None)
        readings = {}
        for seed, (station, (_, _, warmth)) in enumerate(STATIONS.items()):
            random = np.random.default_rng(seed)
            gusts = np.convolve(random.normal(size=len(hours) + 11), np.ones(12) / 12, "valid")
            temp = 11 + warmth + 4.5 * daily + 1.5 * front - 8 * showers + gusts + random.normal(0, 0.06, len(hours))
            if station == SPIKING:
                temp[np.searchsorted(hours, 24 + 4.5)] += 14
            if station == SWAPPED:
                temp[(times >= self.swap[1]).to_numpy()] += NEW_PROBE_BIAS
            if station == STUCK:
                stuck = (hours >= 24 + 7) & (hours < 24 + 19)
                temp[stuck] = temp[stuck][0]
            readings[station] = pl.DataFrame(
                {
                    "time": times,
                    "station": station,
                    "temp": temp.round(2),
                    "humidity": np.clip(74 - 14 * daily + 70 * showers - 5 * gusts, 20, 99).round(1),
                    "wind_dir": (330 + 50 * front + 40 * gusts).round() % 360,
                    "rain": (0.2 * random.poisson(6 * showers)).round(1),
                }
            )
        return readings
