"""FLAC: up to eight channels of 24-bit whole numbers, evenly spaced. Names, units and the start go in its comment."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.errors import UsageError, require
from ..audio import read_sound

_MAX_RATE, _MAX_CHANNELS = 655_350, 8
_TYPES = {str(dtype): dtype for dtype in (pl.Float32, pl.Float64, *pl.datatypes.group.INTEGER_DTYPES)}


def write(rows: pl.DataFrame, units: Mapping[str, str], rate: int | None, level: int) -> bytes:
    channels = rows.drop("sid", "ts", strict=False)
    if not 1 <= channels.width <= _MAX_CHANNELS or rows.is_empty():
        raise _refusal(f"{rows.height} rows of {channels.width} channels: it takes 1 to {_MAX_CHANNELS} channels")
    if "sid" in rows.columns and rows["sid"].n_unique() > 1:
        raise _refusal("the samples of several devices")
    timing, rate = _timing(rows["ts"], rate) if "ts" in rows.columns else ({"start": None}, _whole(rate))
    bits = 16 if all(_counts(column, 16) for column in channels) else 24
    counted = [_counts(column, bits) or _refuse(column) for column in channels]
    notes = {
        "sid": rows["sid"].cast(pl.String)[0] if "sid" in rows.columns else None,
        **timing,
        "columns": rows.columns,
        "channels": [
            {"name": column.name, "type": str(column.dtype), "scale": scale}
            for column, (_, scale) in zip(channels, counted, strict=True)
        ],
        "units": {name: unit for name, unit in units.items() if name in channels.columns},
    }
    buffer = io.BytesIO()
    with require("soundfile", "signal").SoundFile(
        buffer, "w", rate, channels.width, f"PCM_{bits}", format="FLAC", compression_level=level / 8
    ) as file:
        file.comment = json.dumps({"sensorlake": notes})
        file.write(np.column_stack([counts for counts, _ in counted]) << (32 - bits))
    return buffer.getvalue()


def read(data: bytes) -> pl.DataFrame:
    sound = read_sound(data)
    rows, notes = pl.DataFrame(sound.columns()), sound.notes
    if not notes:
        return rows
    rows = rows.cast({channel["name"]: _TYPES[channel["type"]] for channel in notes["channels"]})
    if notes["start"] is not None:
        times = sound.times(notes["start"]).dt.replace_time_zone("UTC")
        rows = rows.with_columns(times.dt.cast_time_unit("ns" if notes["tick"] == 1 else "us"))
    return rows.with_columns(sid=pl.lit(notes["sid"], pl.String)).select(notes["columns"])


def _timing(times: pl.Series, rate: int | None) -> tuple[dict[str, Any], int]:
    """The rate, and what else it takes to give every time back: the start, the clock's tick, and its rounding."""
    if not isinstance(times.dtype, pl.Datetime) or times.dtype.time_zone is None or times.has_nulls():
        raise _refusal("`ts` unless each is a time with a zone")
    tick, ticks = 1 if times.dtype.time_unit == "ns" else 1000, times.to_physical().to_numpy()
    elapsed, exact = ticks - ticks[0], np.arange(len(ticks)) * (10**9 // tick)
    # Coarse times fit several rates, of which the roundest is meant.
    measured = min(exact[-1] / elapsed[-1], 1e9) if elapsed[-1] > 0 else 1.0
    rates = [_whole(rate)] if rate else [round(float(f"{measured:.{n}g}")) for n in range(1, 7)]
    for each in dict.fromkeys(rates):
        phase = int((elapsed * each - exact).max())
        if each > 0 and np.array_equal((exact + phase) // each, elapsed):
            return {"start": int(ticks[0]) * tick, "tick": tick, "phase": phase}, _whole(each)
    raise _refusal(f"these times exactly: they are off the even beat of {_whole(rates[-1])} Hz")


def _whole(rate: float | None) -> int:
    if rate is None:
        raise UsageError("FLAC needs a sample rate. Give the samples a column `ts`, or give `rate`.")
    if not 1 <= rate <= _MAX_RATE or rate != int(rate):
        raise _refusal(f"this rate: it takes a whole number of samples a second, from 1 to {_MAX_RATE:,}")
    return int(rate)


def _counts(column: pl.Series, bits: int) -> tuple[NDArray[np.int32], int] | None:
    """As counts of so many bits, and how many make 1: whole numbers as they are, or -1 to 1 as full scale."""
    if not column.dtype.is_numeric():
        return None
    values, full = column.cast(pl.Float64).to_numpy(), 2 ** (bits - 1)
    for scale in (1, full):
        with np.errstate(over="ignore"):
            counts = values * scale
        if ((counts >= -full) & (counts < full) & (counts == np.rint(counts))).all():
            return counts.astype(np.int32), scale
    return None


def _refuse(column: pl.Series) -> tuple[NDArray[np.int32], int]:
    raise _refusal(
        f"column `{column.name}` exactly: it takes whole numbers of up to 24 bits, or multiples of 2^-23 from -1 up "
        "to 1, with none missing"
    )


def _refusal(what: str) -> UsageError:
    return UsageError(f"FLAC can't hold {what}. Use parquet, which holds any samples.")
