"""Finding the records in the frames of a TOB2 or TOB3 file.

A frame has the time of its first record, in TOB3 that record's number, the records, and a footer. Where records were
skipped, a frame is divided into minor frames of the same build, which are found from its end by their sizes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...model.errors import UnreadableError
from ..times.texts import NANOS
from .values import Array

_FOOTER = 4
# The low half of a footer. Its high half is the file's stamp, inverted on every other round of a ring.
_SIZE, _EMPTY, _MINOR = 0x0FFF, 0x4000, 0x8000


@dataclass(frozen=True)
class Frames:
    """What a file's header says of its frames. `interval` and `tick`, the unit of a frame's time, are nanoseconds."""

    size: int
    header: int
    stamp: int
    interval: int
    tick: int


@dataclass(frozen=True)
class Records:
    """For each record, oldest first: where it starts, its time in two parts, and its number."""

    places: Array
    seconds: Array
    nanoseconds: Array
    numbers: Array
    # From and to, of the bytes that were written and can't be trusted.
    damaged: list[tuple[int, int]]


def records_in(body: Array, frames: Frames, record_size: int) -> Records:
    """Passes over the frames at the end that the logger has reserved and not yet written."""
    ends = np.arange(frames.size, len(body) + 1, frames.size)
    footers = _words(body, ends - _FOOTER)
    is_sound, damaged = _judged(body, ends, footers, frames)
    ends, footers = ends[is_sound], footers[is_sound]
    is_whole = footers & (_MINOR | _EMPTY) == 0
    minor_starts, minor_ends, broken = _minor_frames(body, ends[footers & _MINOR > 0], frames)
    starts = np.concatenate([ends[is_whole] - frames.size, minor_starts])
    sizes = np.concatenate([ends[is_whole], minor_ends]) - starts
    # A ring that has come round holds its newest frames at the start, under the other stamp.
    is_newer = footers[np.searchsorted(ends, starts, "right")] >> 16 == footers[:1] >> 16
    order = np.lexsort((starts, is_newer))
    counts = (sizes[order] - frames.header - _FOOTER) // record_size
    starts = np.repeat(starts[order], counts)
    nth = np.arange(len(starts)) - np.repeat(np.cumsum(counts) - counts, counts)
    return Records(
        starts + frames.header + nth * record_size,
        _words(body, starts),
        _words(body, starts + 4) * frames.tick + nth * frames.interval,
        _words(body, starts + 8) + nth,
        sorted(damaged + broken),
    )


def _words(body: Array, places: Array) -> Array:
    return bytes_at(body, places, 4).view("<u4").ravel().astype(np.int64)


def bytes_at(body: Array, places: Array, size: int) -> Array:
    return sliding_window_view(body, size)[places] if len(places) else np.empty((0, size), np.uint8)


def _judged(body: Array, ends: Array, footers: Array, frames: Frames) -> tuple[Array, list[tuple[int, int]]]:
    """Which frames are this file's, and where it is damaged.

    What a card held before has the right stamp once in 32,768 frames, so a frame needs a neighbour that has it too.
    """
    is_stamped = np.isin(footers >> 16, (frames.stamp, frames.stamp ^ 0xFFFF))
    has_time = _words(body, ends - frames.size + 4) * frames.tick <= NANOS
    is_written = is_stamped & (has_time | (footers & _EMPTY > 0))
    beside = np.concatenate([[True], is_written, [False]])
    is_sound = is_written & (beside[:-2] | beside[2:])
    end = int(ends[is_sound].max(initial=0))
    _refuse_if_out_of_step(body[end:], frames)
    is_damaged = ~is_sound & (is_written | (ends < end))
    edges = np.flatnonzero(np.diff(is_damaged, prepend=False, append=False)) * frames.size
    damaged = list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
    return is_sound, damaged + ([(end, len(body))] if 0 < len(body) - end < frames.size else [])


def _refuse_if_out_of_step(rest: Array, frames: Frames) -> None:
    """After a lost byte no frame ends where it should, and all the others would pass for unwritten."""
    low, high = frames.stamp & 0xFF, frames.stamp >> 8
    for flip in (0, 0xFF) if low != high else ():
        places = np.flatnonzero((rest[:-1] == low ^ flip) & (rest[1:] == high ^ flip))
        places = places[(places + 2) % frames.size > 0]
        if (np.isin(places + frames.size, places) & np.isin(places + 2 * frames.size, places)).any():
            raise UnreadableError(
                f"bytes were lost or added {len(rest):,} bytes before its end, and its frames are out of step from "
                "there. Copy it from the card again, in binary mode, or repair it with CardConvert."
            )


def _minor_frames(body: Array, ends: Array, frames: Frames) -> tuple[Array, Array, list[tuple[int, int]]]:
    """The starts and ends of those that hold records, and the spans that don't divide. All frames go in step."""
    floors, found, broken = ends - frames.size, [np.empty((2, 0), np.int64)], list[tuple[int, int]]()
    while len(ends):
        footers = _words(body, ends - _FOOTER)
        sizes = footers & _SIZE
        fits = (footers & _MINOR > 0) & (sizes >= _FOOTER) & (ends - sizes >= floors)
        is_filled = fits & (footers & _EMPTY == 0) & (sizes > frames.header + _FOOTER)
        found.append(np.stack([ends - sizes, ends])[:, is_filled])
        broken += zip(floors[~fits].tolist(), ends[~fits].tolist(), strict=True)
        goes_on = fits & (ends - sizes - floors > frames.header + _FOOTER)
        ends, floors = (ends - sizes)[goes_on], floors[goes_on]
    starts, ends = np.concatenate(found, axis=1)
    return starts, ends, broken
