"""Where a number came from, and the lines of the files themselves."""

from dataclasses import asdict
from typing import Literal

from fastapi import APIRouter, Response

from ...api.outline import outline
from ...formats.encodings import is_binary, text_of
from ...ingest.originals import kept_piece
from ...ingest.receipts import Delivery
from ...model.errors import UsageError
from ...model.ids import DELIVERY
from ...query.explain import explain
from ...query.scope import time_in
from ..lakes import gate
from .asking import Asked, answer

routes = APIRouter()
_N_FIRST, _N_AROUND, _WIDEST = 6, 2, 400
_N_WITHOUT_PLACE = 14


@routes.get("/explanation")
def explanation(asked: Asked, at: str, table: Literal["refined", "hourly", "daily", "filled"]) -> Response:
    """The outline that `explain` prints, and for a reading the `lines` that gave it."""
    _ = asked.series
    with gate():
        trace = explain(asked.snapshot, table, asked.scope, time_in(asked.snapshot, at, "at", by_day=False))
    parts, lines = [trace] if table == "refined" else [], dict[tuple[str, int], None]()
    for part in parts:
        parts += (part.get("computed_from") or {}).get("inputs", ())
        for reading in () if "dataset" in part and part is not trace else part.get("readings", ()):
            lines |= {(s["delivery_id"], s["line"]): None for s in reading["sources"] or () if s["stands"]}
    return answer(outline=asdict(outline(trace)), lines=[{"delivery": name, "line": line} for name, line in lines][:4])


@routes.get("/file")
def file(asked: Asked, delivery: str, line: int | None = None) -> Response:
    """A delivery's first `lines` and those around one, each with its number, or else a `note` on why not."""
    found = Delivery.each(asked.snapshot.table("deliveries", [DELIVERY.parse(delivery)]))
    if not found:
        raise UsageError(f"There is no delivery {delivery}.")
    if asked.scope.mask:
        return answer(path=found[0].path, lines=[], note="Its lines are masked, as they may hold personal data.")
    with gate():
        piece, sources = kept_piece(asked.snapshot, found[0]), asked.snapshot.settings.sources
        if is_binary(piece.data[:4096]):
            return answer(path=piece.path, lines=[], note="This file is not text, so it has no lines to show.")
        encoding = sources[found[0].source].encoding if found[0].source in range(len(sources)) else None
        n_head = text_of(piece.data[: piece.head], encoding).count("\n")
        texts = text_of(piece.data, encoding).removesuffix("\n").split("\n")
    # A later part of a file begins with the file's head again.
    shift = piece.first_line - n_head - 1
    near = range(line - shift - 1 - _N_AROUND, line - shift + _N_AROUND) if line else range(_N_WITHOUT_PLACE)
    shown = [at for at in sorted({*range(_N_FIRST), *near}) if 0 <= at < len(texts)]
    lines = [(at + 1 + shift * (at >= n_head), texts[at].rstrip("\r")[:_WIDEST]) for at in shown]
    return answer(path=piece.path, lines=lines, note=None)
