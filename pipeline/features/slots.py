"""Cadence slots: the share of a period's time that each reading stands for.

A slot weighs its length, and the readings in it share that weight. Where stamps wobble around the edges of slots, one
that is a little off counts in the slot that it was meant for.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.runs import begins
from ..model.time import HOUR_US, TICK, micros
from ..settings import DatasetSettings
from .groups import Floats, Groups, Mask

Ints = NDArray[np.int64]
_NEVER, _SECOND = 2**62, 1_000_000


def leeway(cadence: Ints | int) -> Ints:
    """How far from its slot a stamp may lie, in microseconds. It takes half of that to show that stamps wobble."""
    return np.asarray(np.minimum(np.maximum(cadence // 10, np.minimum(10 * _SECOND, cadence // 2)), 300 * _SECOND))


def strays(settings: DatasetSettings, cadence: timedelta) -> pl.Expr:
    """Whether a refined reading lies so near to the edge of its window that it may be meant for the other side."""
    if settings.cadence < timedelta(seconds=1):
        return pl.lit(False)
    past = (settings.position() + int(settings.stamp == "end")) % HOUR_US
    near = int(leeway(cadence // TICK))
    return past.is_between(0, near, closed="none") | (past > HOUR_US - near)


@dataclass(frozen=True)
class Adjacent:
    """For each group, the device's row just before or just after it. `position` is meaningless where there is none."""

    row: Ints
    position: Ints
    exists: Mask


class Slots:
    """The slots of groups of rows, each group being one device's period."""

    def __init__(
        self,
        position: Ints,
        groups: Groups,
        keys: pl.DataFrame,
        cadences: pl.DataFrame,
        settings: DatasetSettings,
        beside: tuple[Adjacent, Adjacent],
    ) -> None:
        """`keys` has each group's `sid`, `start` and `end`; `cadences` has `sid`, `since` and `cadence` per change."""
        self._position, self._groups, self._is_end = position, groups, settings.stamp == "end"
        self._pieces = pieces = _pieces(keys, cadences, settings)
        each = pieces.group_by("_group", maintain_order=True).agg(
            pl.col("n", "time").sum(), pl.col("start").min(), pl.col("end", "cadence").max(), n_pieces=pl.len()
        )
        self.n_expected, self.time, self._start, self._end, self._cadence = (
            each[name].to_numpy() for name in ("n", "time", "start", "end", "cadence")
        )
        self._is_plain = each["n_pieces"].to_numpy() == 1
        self._is_short = (keys["end"] - keys["start"]).to_numpy() < HOUR_US
        self._steps = np.empty_like(position)
        np.subtract(position[1:], position[:-1], out=self._steps[1:])
        self._steps[groups.starts] = _NEVER
        before, after = beside
        self._guests = self._near(before, self._start, settings), self._near(after, self._end, settings)

    def covered(self, uses: Mask, used_rows: Mask) -> Floats:
        """By group, the microseconds whose slots hold a used reading. `used_rows` covers the neighbours too."""
        if self._is_regular:
            return np.asarray(self._groups.count(uses) * self._cadence, np.float64)
        opens, slot, length, inside = self._slots
        at = np.flatnonzero(opens)
        filled = np.zeros(len(opens))
        filled[at] = np.logical_or.reduceat(uses, at) * (length * inside)[at]
        guest, edge = self._guests[self._is_end], self._groups.lasts if self._is_end else self._groups.starts
        # The slot that a neighbour fills is the period's outermost, unless one of its own readings does.
        is_outermost = slot + length >= self._spread(self._end) if self._is_end else slot <= self._spread(self._start)
        is_open = self._groups.count(uses & inside & is_outermost) == 0
        helps = self._wobbles & guest.exists & used_rows[guest.row] & is_open
        return np.asarray(self._groups.sum(filled) + helps * self._of_rows["cadence"][edge])

    def weights(self, uses: Mask) -> tuple[Floats | None, Floats]:
        """By row, and none where all are equal; and by group, the microseconds that a weight of 1 stands for."""
        groups = self._groups
        if self._is_regular:
            return None, self._cadence.astype(np.float64)
        opens, _, length, _ = self._slots
        at = np.flatnonzero(opens)
        sharing = np.repeat(np.add.reduceat(uses.astype(np.int64), at), np.diff(at, append=len(opens)))
        share = np.where(uses, length / np.maximum(sharing, 1), np.nan)

        # An even series needs no weights, even at another rate than the cadence.
        steps = np.where(self._steps == _NEVER, np.nan, self._steps)
        least, most = groups.min(steps), groups.max(steps)
        is_whole = (groups.count(uses) == groups.sizes) & ((groups.sizes + 1) * most > self._end - self._start)
        is_even = self._is_plain & ((least > 0.9 * self._cadence) | (is_whole & (most <= 1.05 * least)))
        unit = np.where(is_even, np.minimum(least, self._cadence), groups.max(share))
        return np.where(self._spread(is_even), 1.0, share / self._spread(unit)), unit

    @cached_property
    def _is_regular(self) -> bool:
        """Whether each reading has a slot of its own, of one length, and none is meant for another."""
        if not self._is_plain.all() or any(guest.exists.any() for guest in self._guests):
            return False
        same = self._cadence.min() == self._cadence.max()
        odd = np.flatnonzero(self._steps != (self._cadence[0] if same else self._spread(self._cadence)))
        steps, cadence = self._steps[odd], self._cadence[np.searchsorted(self._groups.starts, odd, "right") - 1]
        return bool(((steps == _NEVER) | ((steps > 0) & (steps % cadence == 0))).all())

    @cached_property
    def _of_rows(self) -> dict[str, Ints]:
        """The `start`, `until` and `cadence` of each row's piece."""
        names = ("start", "until", "cadence")
        if self._is_plain.all():
            return {name: self._spread(self._pieces[name].to_numpy()) for name in names}
        at = np.maximum(self._position, self._spread(self._start))
        rows = pl.DataFrame({"_group": self._spread(np.arange(len(self._start), dtype=np.uint32)), "at": at})
        rows = rows.join_asof(self._pieces, left_on="at", right_on="start", by="_group", check_sortedness=False)
        return {name: rows[name].to_numpy() for name in names}

    @cached_property
    def _wobbles(self) -> Mask:
        """By group: whether most of its steps go from near one edge of a slot to near another, and not all exactly."""
        groups, cadence = self._groups, self._of_rows["cadence"]
        past = (self._position + self._is_end - self._of_rows["start"]) % cadence
        is_near = 2 * np.minimum(past, cadence - past) <= leeway(cadence)
        is_long = (2 * self._steps >= cadence) & (self._steps != _NEVER)
        on_beat = is_long & is_near & np.roll(is_near, 1)
        is_inexact = groups.count(on_beat & (self._steps % cadence != 0)) > 0
        for guest, edge in zip(self._guests, (groups.starts, groups.lasts), strict=True):
            step = np.abs(guest.position - self._position[edge])
            is_inexact |= guest.exists & is_near[edge] & (2 * step >= cadence[edge]) & (step % cadence[edge] != 0)
        return is_inexact & (2 * groups.count(on_beat) >= groups.count(is_long))

    @cached_property
    def _slots(self) -> tuple[Mask, Ints, Ints, Mask]:
        """By row: whether it is the first in its slot, the slot's start and length, and whether the period has it."""
        start, until, cadence = (self._of_rows[name] for name in ("start", "until", "cadence"))
        past = (self._position - start) % cadence
        slot = self._position - past
        if self._wobbles.any():
            # Only a reading that stands alone is off its beat. Among denser ones it is where it belongs.
            off, apart = (past, np.roll(self._steps, -1)) if self._is_end else (cadence - past, self._steps)
            moves = self._spread(self._wobbles) & (off < leeway(cadence)) & (2 * np.minimum(apart, cadence) >= cadence)
            slot = slot + moves * (-cadence if self._is_end else cadence)
        opens = np.concatenate([[True], slot[1:] != slot[:-1]])
        opens[self._groups.starts] = True
        length = np.where(slot < until, np.minimum(cadence, until - slot), cadence)
        return opens, slot, length, (slot >= self._spread(self._start)) & (slot < self._spread(self._end))

    def _near(self, beside: Adjacent, edge: Ints, settings: DatasetSettings) -> Adjacent:
        """Those that `strays` picks out."""
        off = np.abs(beside.position + self._is_end - edge)
        is_near = beside.exists & ((edge % HOUR_US == 0) | self._is_short) & (off > 0) & (off < leeway(self._cadence))
        return Adjacent(beside.row, beside.position, is_near & (settings.cadence >= timedelta(seconds=1)))

    def _spread(self, each: NDArray[np.generic]) -> Ints:
        return np.repeat(each, self._groups.sizes)


def _pieces(keys: pl.DataFrame, cadences: pl.DataFrame, settings: DatasetSettings) -> pl.DataFrame:
    """Each group from `start` to `end`, cut where its cadence changes, with `n` slots that make up its `time`.

    No slot goes on past `until`. In a period of one cadence all slots are alike, the last one too.
    """
    default, stop = settings.cadence // TICK, micros(settings.end) if settings.end else _NEVER
    first, last = (pl.col(edge).clip(micros(settings.start), stop) for edge in ("start", "end"))
    # A clock offset can put a reading outside the dataset's time. Its period then has one slot.
    keys = keys.select("sid", start=first, end=pl.max_horizontal(last, first + 1)).with_row_index("_group")
    spans = pl.concat(
        [keys.select(pl.col("sid").unique(), since=-_NEVER, cadence=default), cadences], how="vertical_relaxed"
    )
    spans = spans.sort("sid", "since").filter(begins("sid", "cadence"))
    spans = spans.with_columns(to=pl.col("since").shift(-1, fill_value=_NEVER).over("sid"))
    pieces = keys.join(spans, on="sid").select(
        "_group", "cadence", start=pl.max_horizontal("start", "since"), end=pl.min_horizontal("end", "to")
    )
    length, is_cut = pl.col("end") - pl.col("start"), pl.len().over("_group") > 1
    n = -(-length // pl.col("cadence"))
    return (
        pieces.filter(length > 0)
        .sort("_group", "start")
        .with_columns(
            n=n,
            time=pl.when(is_cut).then(length).otherwise(n * pl.col("cadence")),
            until=pl.when(is_cut).then("end").otherwise(_NEVER),
        )
    )
