"""The data types of a binary record, as the values that the logger's TOA5 file would show."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from ..encodings import decoded
from ..times.texts import NANOS

Array = np.ndarray[Any, Any]
# The loggers count their seconds from 1990.
_EPOCH = 631_152_000
_PLAIN = {"IEEE4": "<f4", "IEEE4L": "<f4", "IEEE4B": ">f4", "IEEE8": "<f8", "IEEE8L": "<f8", "IEEE8B": ">f8"}
_PLAIN |= {"SHORT": "<i2", "USHORT": "<u2", "LONG": "<i4", "ULONG": "<u4", "BYTE": "u1", "UINT1": "u1", "INT1": "i1"}
_PLAIN |= {"INT2": ">i2", "UINT2": ">u2", "INT4": ">i4", "UINT4": ">u4", "INT8": ">i8"}
_FLAGS = pl.Series([f"{byte:08b}"[::-1] for byte in range(256)])


def times_of(seconds: Array, nanoseconds: Array | int = 0) -> pl.Series:
    return pl.Series((seconds.astype(np.int64) + _EPOCH) * NANOS + nanoseconds).cast(pl.Datetime("ns"))


def _fp2(words: Array) -> pl.Series:
    """A sign, two bits that place the decimal point, and thirteen of digits."""
    numbers = np.where(words >> 15, -1, 1) * (words & 0x1FFF) / 10.0 ** (words >> 13 & 3)
    special = {0x1FFF: np.inf, 0x9FFF: -np.inf, 0x9FFE: np.nan}
    return pl.Series(np.select([words == word for word in special], list(special.values()), numbers))


def _fp3(triples: Array) -> pl.Series:
    words = triples @ np.array([2**16, 2**8, 1])
    return pl.Series(np.where(words >> 23, -1, 1) * (words & 0xFFFFF) / 10.0 ** (words >> 20 & 7))


def _fp4(words: Array) -> pl.Series:
    """A sign, a power of two in excess of 64, and a fraction of 24 bits."""
    fraction, power = (words & 0xFFFFFF) / 2**24, (words >> 24 & 0x7F).astype(np.int32) - 64
    size = np.where(words & 0x7FFFFFFF == 0x7FFFFFFF, np.inf, np.ldexp(fraction, power))
    return pl.Series(np.where(words >> 31, -size, size).astype(np.float32))


def _truths(words: Array) -> pl.Series:
    return pl.Series(-(words != 0).astype(np.int8))


def _pairs_as_times(pairs: Array) -> pl.Series:
    return times_of(pairs[:, 0], pairs[:, 1].astype(np.int64))


def _texts(strings: Array) -> pl.Series:
    """What follows the first zero is left over from a longer text."""
    distinct, places = np.unique(strings, return_inverse=True)
    return pl.Series([decoded(each.partition(b"\0")[0], None) for each in distinct], dtype=pl.String).gather(places)


_CODED: dict[str, tuple[str, Callable[[Array], pl.Series]]] = {
    "FP2": (">u2", _fp2),
    "FP3": ("3u1", _fp3),
    "FP4": (">u4", _fp4),
    "BOOL": ("u1", _truths),
    "BOOL2": ("u2", _truths),
    "BOOL4": ("u4", _truths),
    "BOOL8": ("u1", _FLAGS.gather),
    "SEC": (">u4", times_of),
    "NSEC": (">2u4", _pairs_as_times),
    "SECNANO": ("<2u4", _pairs_as_times),
}


def stored_as(type: str) -> str | None:
    """numpy's name for a type's bytes. None for a type that isn't known."""
    if text := re.fullmatch(r"ASCII(?:\(([1-9]\d{0,4})\))?", type):
        return f"S{text[1] or 1}"
    return _CODED[type][0] if type in _CODED else _PLAIN.get(type)


def values_of(stored: Array, type: str) -> pl.Series:
    if type.startswith("ASCII"):
        return _texts(stored)
    native = stored.astype(stored.dtype.newbyteorder("="))
    return _CODED[type][1](native) if type in _CODED else pl.Series(native)


def signs_of_reversal(doubles: Sequence[Array]) -> int:
    """How many more of these IEEE8 numbers are absurdly large or small as they are than with their bytes reversed."""

    def n_absurd(numbers: Array) -> int:
        bits = numbers.view("<u8")
        power = (bits >> 52 & 0x7FF).astype(np.int64)
        return int(((abs(power - 1023) > 130) & (power != 0x7FF) & (bits << 1 != 0)).sum())

    return sum(n_absurd(each.copy()) - n_absurd(each.byteswap()) for each in doubles)
