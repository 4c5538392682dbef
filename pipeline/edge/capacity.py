"""What a feed will ask of the link and of the lake, before there is a project."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from ..model.errors import UsageError
from ..settings.encoding import CHUNK_SIZE, OBJECT_SIZE, Layout, layout_for
from .chunks import HEADER_BYTES, samples_per_chunk
from .feeds import Feed, sampled, simulated
from .serialization import codec_of, options_of, serialize

_BUSY, _MOST_FILES, _DAY = 0.8, 256, 86_400
_NUMBER = r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)"


@dataclass(frozen=True)
class Plan:
    """Sizes are in bytes, times in seconds, and daily figures are for all devices together."""

    channels: int
    bits: int
    rate: float
    devices: int
    # What the compression was measured on.
    measured_on: str
    compress: str
    samples_per_chunk: int
    chunk_seconds: float
    chunk_raw_bytes: int
    chunk_bytes: int
    compression_ratio: float
    # For independent Gaussian samples. An estimate, and no bound: a smooth signal compresses further.
    entropy_bits: float
    chunks_per_day: float
    daily_raw_bytes: int
    daily_bytes: int
    # The objects of one zone by layout, as they are written hour by hour, and once each day is compacted.
    files_per_day: dict[Layout, int]
    files_per_day_compacted: dict[Layout, int]
    layout: Layout
    # The link, as an M/M/1 queue of chunks. It has no steady wait at a utilisation of 1 or more.
    arrival_rate: float
    bandwidth: float | None = None
    service_rate: float | None = None
    utilisation: float | None = None
    wait_seconds: float | None = None
    latency_seconds: float | None = None
    advice: tuple[str, ...] = ()


def plan(
    sample: str | Path | None = None,
    *,
    channels: int | None = None,
    bits: int | None = None,
    rate: float | str | None = None,
    devices: int | None = None,
    bandwidth: float | str | None = None,
    noise: float | None = None,
    compress: str | None = None,
    chunk_size: int | str = CHUNK_SIZE,
    object_size: int | str = OBJECT_SIZE,
) -> Plan:
    """Plans for a feed like that in a `sample` file, or for `channels` of so many `bits` at `rate` Hz.

    Without a file, compression is measured on a simulated tone with so many counts of `noise`. `bandwidth` is that
    of a link which all devices share: `10Mbit/s`, `2MB/s`, or a number of bytes a second.
    """
    hertz, link = (None if rate is None else _hertz(rate)), (None if bandwidth is None else _bandwidth(bandwidth))
    for name, value, most in (("channels", channels, 10**4), ("bits", bits, 64), ("devices", devices, 10**9)):
        if value is not None and not 1 <= value <= most:
            raise UsageError(f"--{name} must be from 1 to {most:,}.")
    given = {"channels": channels, "bits": bits, "rate": hertz, "devices": devices}
    feed = sampled(Path(sample), bits) if sample else simulated(channels, bits or 16, hertz, noise)
    feed = replace(feed, **{name: value for name, value in given.items() if value})  # type: ignore[arg-type]
    sizes = options_of(chunk_size=chunk_size, object_size=object_size)
    found = _sized(feed, compress, sizes.chunk_size, sizes.object_size)
    found = _queued(found, link) if link else found
    return replace(found, advice=tuple(_advice(found)))


def _sized(feed: Feed, compress: str | None, chunk_size: int, object_size: int) -> Plan:
    codec, n = codec_of("parquet", compress), samples_per_chunk(chunk_size, feed.channels * feed.bits)
    raw_bytes = HEADER_BYTES + math.ceil(n * feed.channels * feed.bits / 8)
    measured = feed.rows.head(n)
    per_value = len(serialize(measured, "parquet", compress).data) / (measured.height * (measured.width - 1))
    chunk_bytes, arrival_rate = math.ceil(per_value * n * feed.channels), feed.devices * feed.rate / n
    daily_bytes = chunk_bytes * arrival_rate * _DAY

    def files(periods: int) -> dict[Layout, int]:
        """Each partition that has a sample has an object at least."""
        periods = min(periods, math.ceil(feed.rate * _DAY))
        partitions: dict[Layout, int] = {"per_device": periods * feed.devices, "packed": periods}
        return {name: count * math.ceil(daily_bytes / count / object_size) for name, count in partitions.items()}

    return Plan(
        channels=feed.channels,
        bits=feed.bits,
        rate=feed.rate,
        devices=feed.devices,
        measured_on=feed.origin,
        compress=f"{codec.name}-{codec.level}" if codec.level else codec.name,
        samples_per_chunk=n,
        chunk_seconds=n / feed.rate,
        chunk_raw_bytes=raw_bytes,
        chunk_bytes=chunk_bytes,
        compression_ratio=raw_bytes / chunk_bytes,
        entropy_bits=feed.entropy_bits,
        chunks_per_day=arrival_rate * _DAY,
        daily_raw_bytes=round(raw_bytes * arrival_rate * _DAY),
        daily_bytes=round(daily_bytes),
        files_per_day=files(24),
        files_per_day_compacted=files(1),
        layout=layout_for(timedelta(seconds=1 / feed.rate)),
        arrival_rate=arrival_rate,
    )


def _queued(found: Plan, bandwidth: float) -> Plan:
    service_rate = bandwidth / found.chunk_bytes
    utilisation = found.arrival_rate / service_rate
    found = replace(found, bandwidth=bandwidth, service_rate=service_rate, utilisation=utilisation)
    if utilisation >= 1:
        return found
    wait = utilisation / (service_rate - found.arrival_rate)
    return replace(found, wait_seconds=wait, latency_seconds=wait + 1 / service_rate)


def _advice(found: Plan) -> Iterator[str]:
    if found.layout == "per_device":
        yield "Use `layout: per_device`: at this rate each device fills objects of its own."
    else:
        yield "Use `layout: packed`: at this rate a device's own objects would be many and tiny."
    needed = f"{8e-6 * found.daily_bytes / _DAY / _BUSY:.3g} Mbit/s"
    if found.utilisation is None:
        yield f"The link needs {needed} to stay below {_BUSY:.0%} busy. --bandwidth gives the wait."
    elif found.utilisation >= 1:
        yield f"The link is overloaded: the queue grows for ever, and no buffer cures that. Get {needed}, or send less."
    elif found.utilisation >= _BUSY:
        yield f"The link is over {_BUSY:.0%} busy, so a backlog clears slowly. Get {needed}."
    if found.chunk_seconds > 3600:
        yield "A chunk takes over an hour to fill. The edge cuts one as each hour ends, so they will be smaller."
    elif found.chunks_per_day / found.devices / 24 > _MOST_FILES:
        yield f"A device sends over {_MOST_FILES} chunks an hour. Raise `chunk_size`."


def _hertz(rate: float | str) -> float:
    match = re.fullmatch(rf"{_NUMBER}\s*(k?)(?:hz)?", str(rate).strip(), re.IGNORECASE)
    if not match or not 1e-6 <= (hertz := float(match[1]) * (1000 if match[2] else 1)) <= 1e9:
        raise UsageError(f"--rate: `{rate}` is no sample rate. Write it in Hz, like 1000, 0.1 or 50kHz.")
    return hertz


def _bandwidth(given: float | str) -> float:
    """In bytes a second. A small b is a bit, as in Mbps."""
    pattern = rf"{_NUMBER}\s*([kKmMgG]?)(i?)((?i:bits?|bytes?)|[bB]?)(?:/s|ps)?"
    if not (match := re.fullmatch(pattern, str(given).strip())) or not 1e-3 < float(match[1]) < 1e15:
        raise UsageError(f"--bandwidth: `{given}` is no speed. Write it like 10Mbit/s or 2MB/s.")
    if match[2] and not match[4]:
        raise UsageError(f"--bandwidth: `{given}` could be bits or bytes. Write it like 10Mbit/s or 2MB/s.")
    factor = (1024.0 if match[3] else 1000.0) ** ["", "k", "m", "g"].index(match[2].lower())
    return float(match[1]) * factor / (8 if match[4] == "b" or match[4].lower().startswith("bit") else 1)
