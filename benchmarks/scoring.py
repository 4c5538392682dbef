"""How well flags agree with the faults that people labelled, or that were planted."""

from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

_MOST_UNFLAGGED_IN_AN_ALARM = 8


@dataclass(frozen=True)
class Score:
    """An event is a labelled stretch, an alarm a cluster of flags. Each counts if the other lies in or beside it."""

    found: int = 0
    events: int = 0
    true: int = 0
    alarms: int = 0
    flagged_unlabelled: int = 0
    unlabelled: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def f1(self) -> float:
        recall, precision = self.found / self.events, self.true / max(1, self.alarms)
        return 2 * recall * precision / (recall + precision or 1)

    @property
    def excess(self) -> float:
        return self.flagged_unlabelled / self.unlabelled

    def __str__(self) -> str:
        return (
            f"F1 {self.f1:.3f}: {self.found} of {self.events} events found, {self.true} of {self.alarms} alarms true, "
            f"{self.excess:.3%} of the unlabelled readings flagged"
        )


def against_labels(refined: pl.DataFrame, labels: pl.DataFrame, channels: list[str]) -> Score:
    """`labels` has `sid`, `channel`, and the `first` and `last` time of each event."""
    total = Score()
    for (sid,), rows in refined.group_by("sid"):
        for channel in channels:
            valued = rows.drop_nulls(channel).sort("ts")
            flagged, labelled = valued[f"{channel}_qc"].is_in([3, 4]).to_numpy(), np.zeros(valued.height, bool)
            own = labels.filter(sid=sid, channel=channel)
            starts, stops = (
                valued["ts"].search_sorted(own["first"], "left"),
                valued["ts"].search_sorted(own["last"], "right"),
            )
            events = [(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]
            for start, stop in events:
                labelled[start:stop] = True
            at = np.flatnonzero(flagged)
            clusters = np.split(at, 1 + np.flatnonzero(np.diff(at) > _MOST_UNFLAGGED_IN_AN_ALARM + 1))
            alarms = [(each[0], each[-1] + 1) for each in clusters if len(each)]
            found, true = (
                sum(bool(marks[max(0, start - 1) : stop + 1].any()) for start, stop in stretches)
                for marks, stretches in ((flagged, events), (labelled, alarms))
            )
            total += Score(
                found, len(events), true, len(alarms), int((flagged & ~labelled).sum()), int((~labelled).sum())
            )
    return total


def planted(rows: pl.DataFrame, seed: int, sizes: tuple[float, float] = (2, 8)) -> pl.DataFrame:
    """Five-minute `temp` readings with two spikes and two offsets for each station that never froze, named in `fault`.

    Offsets last from 10 minutes to 12 hours. A value that stays for six hours or more is `stuck` already.
    """
    random, stations = np.random.default_rng(seed), []
    for own in rows.sort("sid", "ts").partition_by("sid"):
        is_stuck = own.select(pl.len().over(pl.col("temp").rle_id()) > 72).to_series().to_numpy()
        temp, fault = own["temp"].to_numpy().copy(), np.where(is_stuck, "stuck", "none").astype(object)
        for quarter, kind in enumerate(() if is_stuck.any() else random.permutation(["spike", "offset"] * 2)):
            n = 1 if kind == "spike" else random.choice([2, 6, 12, 36, 72, 144])
            start = quarter * (own.height // 4) + random.integers(1, own.height // 4 - n - 1)
            temp[start : start + n] += random.choice([-1, 1]) * random.uniform(*sizes)
            fault[start : start + n] = kind
        stations.append(own.with_columns(temp=temp.round(1), fault=pl.Series(fault.tolist())))
    return pl.concat(stations)


def shares_flagged(refined: pl.DataFrame, faults: pl.DataFrame) -> dict[str, float]:
    """By `fault`, the share of its readings that are flagged."""
    both = faults.select("sid", "ts", "fault").join(refined, ["sid", "ts"], "left")
    return dict(both.group_by("fault").agg(pl.col("temp_qc").is_in([3, 4]).mean()).sort("fault").rows())
