"""Keeping the original bytes of deliveries, and getting them back."""

import json
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import zstandard

from ..ledger import Change, Snapshot
from ..ledger.commit import RESTORE
from ..model.errors import DamagedError
from ..model.ids import sha256
from ..model.time import hour_of
from ..readers import Piece
from ..tables.storage.writer import Packer
from .receipts import Delivery

_BYTES_AT_ONCE = 2**20


def compressed(pieces: Sequence[Piece | None]) -> list[bytes]:
    """A zstd frame for each piece."""
    compressor = zstandard.ZstdCompressor(1)
    # Until it is copied, a frame takes as much memory as its piece.
    return [bytes(memoryview(compressor.compress(piece.data))) if piece else b"" for piece in pieces]


class Frames:
    """Compresses pieces as they are cut, on a core that would else be idle."""

    def __init__(self) -> None:
        self._beside = ThreadPoolExecutor(1)
        self._begun: list[Future[list[bytes]]] = []
        self._waiting: list[Piece | None] = []
        self._n_bytes = 0

    def add(self, piece: Piece | None) -> None:
        self._waiting.append(piece)
        self._n_bytes += len(piece.data) if piece else 0
        if self._n_bytes >= _BYTES_AT_ONCE:
            self._begun.append(self._beside.submit(compressed, self._waiting))
            self._waiting, self._n_bytes = [], 0

    def take(self) -> list[bytes]:
        """The frames of all pieces, in their order. It keeps none."""
        last = compressed(self._waiting)
        self._beside.shutdown()
        begun, self._begun, self._waiting = self._begun, [], []
        return [*(frame for some in begun for frame in some.result()), *last]


def keep_bytes(snapshot: Snapshot, change: Change, deliveries: Sequence[Delivery], frames: Sequence[bytes]) -> None:
    """Packs the deliveries' frames into one object, and notes in each delivery where its frame lies."""
    times = [time for delivery in deliveries for time in (delivery.t0, delivery.t1) if time]
    key = Packer(snapshot, change).put_bytes(
        b"".join(frames),
        hour_of(change.now),
        sids=sorted({sid for delivery in deliveries for sid in json.loads(delivery.sids)}),
        t0=min(times, default=None),
        t1=max(times, default=None),
        n_records=len(frames),
        raw_bytes=sum(delivery.head + delivery.size for delivery in deliveries),
        idemp_keys=[delivery.idemp_key for delivery in deliveries],
        parents=[delivery.path for delivery in deliveries],
    )
    offset = 0
    for delivery, frame in zip(deliveries, frames, strict=True):
        delivery.pack, delivery.pack_offset, delivery.pack_length = key, offset, len(frame)
        offset += len(frame)


def kept_piece(snapshot: Snapshot, delivery: Delivery) -> Piece:
    """A delivery as it was cut from its file."""
    start = delivery.pack_offset
    try:
        data = zstandard.decompress(snapshot.store.read(delivery.pack, start, start + delivery.pack_length))
    except zstandard.ZstdError:
        data = b""
    if sha256(data) != delivery.sha256:
        raise DamagedError(f"{snapshot.store.uri(delivery.pack)} is damaged. {RESTORE}")
    return Piece(delivery.path, data, delivery.head, delivery.first_line, delivery.memo)
