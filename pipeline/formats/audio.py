"""WAV and FLAC: the rate comes from the file, the start from its path, and the samples are the file's own numbers."""

import io
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.errors import SensorlakeError, UnreadableError, require
from ..model.time import micros
from ..settings import Source
from .piece import Piece
from .table import Table

_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_TIME = re.compile(
    r"(?<!\d)(\d{4})[-_/]?(\d\d)[-_/]?(\d\d)[-T_ /$]?(\d\d)[-_:h.]?(\d\d)[-_:m.]?(\d\d)(?:\.(\d{1,9}))?"
    r"(Z|_?UTC|\+\d\d:?\d\d|-\d\d:\d\d)?(?!\d)"
)
# A file is read whole, and takes some 200 bytes a sample then.
_MAX_SAMPLES = 2**25


@dataclass(frozen=True)
class Sound:
    """A column of samples per channel. `notes` is what `serialize` wrote into the file, if it did."""

    samples: NDArray[Any]
    rate: int
    format: str
    subtype: str
    notes: dict[str, Any]

    def columns(self) -> list[pl.Series]:
        plain = [{"name": f"ch{at + 1}", "scale": 1} for at in range(self.samples.shape[1])]
        return [
            pl.Series(column["name"], values / column["scale"] if column["scale"] != 1 else values)
            for column, values in zip(self.notes.get("channels", plain), self.samples.T, strict=True)
        ]

    def times(self, start: int) -> pl.Series:
        """From nanoseconds since 1970. The notes may say how a finer beat was rounded to the ticks of a clock."""
        tick, phase = self.notes.get("tick", 1), self.notes.get("phase", self.rate // 2)
        elapsed = (np.arange(len(self.samples), dtype=np.int64) * (10**9 // tick) + phase) // self.rate * tick
        return pl.Series("ts", start + elapsed).cast(pl.Datetime("ns"))


def is_audio(start: bytes) -> bool:
    return start[:4] == b"fLaC" or (start[:4] in (b"RIFF", b"RF64", b"RIFX") and start[8:12] == b"WAVE")


def n_cells(data: bytes) -> int:
    """How many cells a sound file makes, with a sid and a time on each row. Anything else makes none."""
    with suppress(SensorlakeError, RuntimeError):
        if is_audio(data):
            stated = require("soundfile", "signal").info(io.BytesIO(data))
            return int(stated.frames * (stated.channels + 3))
    return 0


def decode(piece: Piece, source: Source) -> list[Table] | None:
    if not is_audio(piece.data):
        return None
    if n_bytes := _n_bytes_uncounted(piece.data):
        raise UnreadableError(
            f"its header leaves out the last {n_bytes:,} bytes of sound, as after a power cut. If it is still being "
            "written, the next run takes it; else mend the header, as with `sox --ignore-length`."
        )
    sound = read_sound(piece.data)
    stated = sound.notes.get("start") if source.start_time is None else None
    start, is_utc = (stated, True) if stated is not None else start_of(piece.path, source)
    times = sound.times(start)
    cells = pl.DataFrame([times.dt.replace_time_zone("UTC") if is_utc else times, *sound.columns()])
    meta = {"rate": sound.rate, "encoding": sound.subtype}
    meta |= {"station": sound.notes["sid"]} if sound.notes.get("sid") else {}
    return [Table(cells, sound.notes.get("units", {}), time=("ts",), format=sound.format, meta=meta)]


def _n_bytes_uncounted(data: bytes) -> int:
    """A recorder writes a WAV file's length last. Only a chunk, a tag or padding may follow the samples."""
    at = 12
    while data.startswith(b"RIFF") and at + 8 <= len(data):
        name, size = data[at : at + 4], int.from_bytes(data[at + 4 : at + 8], "little")
        at += 8 + size
        if name == b"data":
            rest = data[at:].lstrip(b"\0")
            is_chunk = re.match(rb"[\w ]{4}", rest) and int.from_bytes(rest[4:8], "little") <= len(rest)
            return 0 if len(rest) < 8 or is_chunk or rest.startswith((b"ID3", b"TAG")) else len(data) - at
        at += size % 2
    return 0


def read_sound(data: bytes) -> Sound:
    """Integers come as the converter's counts, and floats as they are."""
    try:
        soundfile = require("soundfile", "signal")
    except SensorlakeError as error:
        raise UnreadableError(str(error)) from None
    try:
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            if file.frames * file.channels > _MAX_SAMPLES:
                raise UnreadableError(
                    f"it has more than {_MAX_SAMPLES:,} samples, or doesn't say how many. Split it into shorter files."
                )
            bits = _BITS.get(file.subtype)
            samples = file.read(dtype="int32" if bits else "float64", always_2d=True)
            if len(samples) < file.frames:
                raise RuntimeError("it ends early")
            if bits:
                samples >>= 32 - bits
            kind = "FLAC" if file.format == "FLAC" else "WAV"
            return Sound(samples, file.samplerate, kind, file.subtype, _notes(file.comment, file.channels))
    except RuntimeError as error:
        raise UnreadableError(
            f"this sound file is cut short or damaged ({str(getattr(error, 'error_string', error)).rstrip('.')}). "
            "If it is still being written, the next run takes it; else copy it again."
        ) from None


def start_of(path: str, source: Source) -> tuple[int, bool]:
    """The time in a path, as nanoseconds since 1970, and whether the path says how that relates to UTC."""
    text = path
    if source.start_time:
        if (match := re.search(source.start_time, path)) is None:
            raise UnreadableError(f"`start_time: {source.start_time}` doesn't match its path. Mend that setting.")
        text = " ".join(group for group in match.groups() or [match[0]] if group)
    with suppress(ValueError, OverflowError):
        if source.start_time and source.time_format:
            return _nanoseconds(datetime.strptime(text, source.time_format))
        # The file's own name is more exact than a folder's. Of two times in one name, the second is the end.
        for match in sorted(_TIME.finditer(text), key=lambda each: text.count("/", each.end())):
            zone = (match[8] or "").replace("_", "").replace("UTC", "Z")
            time = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups()) + zone)
            return _nanoseconds(time, int((match[7] or "").ljust(9, "0")))
    raise UnreadableError(
        "a sound file doesn't say when it starts, and its path has no time like 20260301T090000Z. Rename it, or set "
        "`start_time` (a regular expression over the path) and `time_format` for this source in sensorlake.yaml."
    )


def _nanoseconds(time: datetime, more: int = 0) -> tuple[int, bool]:
    if not 1700 < time.year < 2250:
        raise OverflowError
    return micros(time.replace(tzinfo=time.tzinfo or UTC)) * 1000 + more, time.tzinfo is not None


def _notes(comment: str, n_channels: int) -> dict[str, Any]:
    """Other programs write other comments, which are passed over."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        notes = json.loads(comment)["sensorlake"]
        names = {channel["name"] for channel in notes["channels"] if channel["scale"] > 0 and channel["name"].strip()}
        is_timed = notes["start"] is None or (
            abs(int(notes["start"])) < 8 * 10**18 and notes["tick"] in (1, 1000) and 0 <= notes["phase"] < 2**20
        )
        if len(names - {"ts"}) == len(notes["channels"]) == n_channels and is_timed and notes["units"].keys() <= names:
            return dict(notes)
    return {}
