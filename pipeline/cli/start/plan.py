"""Sizing a feed, which needs no project."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .. import options
from ..app import given
from ..terminal import say, say_json

if TYPE_CHECKING:
    from ...edge import Plan


def plan(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A sample of the feed.")] = None,
    sample: Annotated[Path | None, typer.Option("--from", "--sample", hidden=True)] = None,
    channels: Annotated[int | None, typer.Option(metavar="N", help="Channels on each device.")] = None,
    bits: Annotated[int | None, typer.Option(metavar="N", help="Bits in a sample; default: 16, or the file's.")] = None,
    rate: Annotated[str | None, typer.Option(metavar="HZ", help="Samples a second, such as 1000 or 50kHz.")] = None,
    devices: Annotated[
        int | None, typer.Option(metavar="N", help="How many devices; default: 1, or the file's.")
    ] = None,
    bandwidth: Annotated[
        str | None,
        typer.Option(metavar="SPEED", help="Of the link that they share: 10Mbit/s, 2MB/s, or bytes a second."),
    ] = None,
    noise: Annotated[
        float | None, typer.Option(metavar="COUNTS", help="Without a file: the noise to simulate.")
    ] = None,
    compress: Annotated[str, typer.Option(metavar="CODEC", help="zstd or lz4, and a level.")] = "zstd-5",
    chunk_size: Annotated[str, typer.Option(metavar="SIZE", help="Before compression.")] = "16MiB",
    object_size: Annotated[str, typer.Option(metavar="SIZE", help="What compaction aims at.")] = "128MiB",
    format: options.TextOrJson = "text",
) -> None:
    """Size a feed from its figures or a sample file: chunks, compression, daily volume, files and the link's load."""
    from ... import edge

    found = edge.plan(file or sample, **given(context, "file", "sample", "format"))
    if format == "json":
        say_json(asdict(found))
    else:
        _say(found)


def _say(found: "Plan") -> None:
    def line(label: str, words: str) -> None:
        say(f"{label:<14}{words}")

    line("Feed", f"{found.devices:,} x {found.channels:,} channels of {found.bits} bits at {found.rate:g} Hz")
    raw, packed = _size(found.chunk_raw_bytes), _size(found.chunk_bytes)
    line("Chunk size", f"{found.samples_per_chunk:,} samples, {raw}, every {_time(found.chunk_seconds)}")
    line("Compression", f"{found.compression_ratio:.2f} to 1 with {found.compress}, to {packed} a chunk")
    line("", f"measured on {found.measured_on}")
    line("", f"white noise of that spread has an entropy of {found.entropy_bits:.1f} bits a sample")
    raw, packed = _size(found.daily_raw_bytes), _size(found.daily_bytes)
    line("Daily volume", f"{packed} from {raw}, in {found.chunks_per_day:,.1f} chunks")
    for at, (layout, n) in enumerate(found.files_per_day.items()):
        compacted = found.files_per_day_compacted[layout]
        line("" if at else "Files a day", f"{layout}: {n:,} in a zone, {compacted:,} once compacted")
    if found.bandwidth and found.utilisation is not None:
        line("Utilisation", f"{found.utilisation:.1%} of {8e-6 * found.bandwidth:.4g} Mbit/s")
        if found.wait_seconds is None or found.latency_seconds is None:
            line("Wait", "without end")
        else:
            line("Wait", f"{_time(found.wait_seconds)} in the queue, {_time(found.latency_seconds)} with the transfer")
    for advice in ("", *found.advice):
        say(advice, "bold")


def _size(n: float) -> str:
    power = min(4, max(0, (int(n).bit_length() - 1) // 10))
    return f"{n / 1024**power:,.1f} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def _time(seconds: float) -> str:
    units = (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3))
    name, length = next((unit for unit in units if seconds >= unit[1]), units[-1])
    return f"{seconds / length:,.1f} {name}"
