"""Where a number came from, and the lines of the files themselves."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Literal

from fastapi import APIRouter, Response

from ...api.outline import outline
from ...formats.archives import unpack
from ...formats.detection import format_of
from ...formats.encodings import encoding_of, is_binary, plain
from ...formats.piece import Piece
from ...ingest.originals import kept_piece
from ...ingest.receipts import Delivery
from ...model.errors import UsageError
from ...model.ids import DELIVERY
from ...query.scope import time_in
from ...query.traces.explain import Trace, explain
from ..lakes import gate
from .asking import Asked, answer

routes = APIRouter()
_N_FIRST, _N_AROUND, _N_WITHOUT_PLACE, _WIDEST = 4, 2, 14, 400
_DOCUMENTS = ("json", "xle", "waterml 1", "waterml 2")


@routes.get("/explanation")
def explanation(asked: Asked, at: str, table: Literal["refined", "hourly", "daily", "filled"]) -> Response:
    """The outline that `explain` prints, and for a reading the `lines` that gave it."""
    _ = asked.series
    with gate():
        trace = explain(asked.snapshot, table, asked.scope, time_in(asked.snapshot, at, "at", by_day=False))
    lines = dict.fromkeys(_sources(trace) if table == "refined" else ())
    return answer(outline=asdict(outline(trace)), lines=[{"delivery": name, "line": line} for name, line in lines][:4])


def _sources(trace: Trace) -> Iterator[tuple[str, int]]:
    """The delivery and line of each value that went in, but for those of another dataset."""
    for reading in trace.get("readings", ()):
        yield from ((each["delivery_id"], each["line"]) for each in reading["sources"] or () if each["stands"])
    for source in (trace.get("computed_from") or {}).get("inputs", ()):
        yield from () if "dataset" in source else _sources(source)


@routes.get("/file")
def file(asked: Asked, delivery: str, line: int | None = None) -> Response:
    """A delivery's first `lines` and those around one, each with its number, and a `note` if that one can't be had."""
    found = Delivery.each(asked.snapshot.table("deliveries", [DELIVERY.parse(delivery)]))
    if not found:
        raise UsageError(f"There is no delivery {delivery}.")
    if asked.scope.mask.hides_quotes:
        return answer(path=found[0].path, lines=[], note="Its lines are masked, as they may hold personal data.")
    sources = asked.snapshot.as_of(found[0].settings).settings.sources
    encoding = sources[found[0].source].encoding if found[0].source in range(len(sources)) else None
    with gate():
        piece = kept_piece(asked.snapshot, found[0])
        members = unpack(piece.data, asked.dataset.working_memory // 8) or [("", piece.data)]
        data, kind = members[0][1], format_of(members[0][1], encoding)
        if len(members) > 1 or (is_binary(data[:4096]) and not encoding):
            return answer(path=piece.path, lines=[], note="This is not one text file, so it has no lines to show.")
        note = f"The records of {kind} are not lines. This is how it begins." if kind in _DOCUMENTS else None
        lines = _lines(replace(piece, data=data), encoding_of(data, encoding), None if note else line)
    return answer(path=piece.path, lines=lines, note=note)


def _lines(piece: Piece, encoding: str | None, line: int | None) -> list[tuple[int, str]]:
    """They are counted as the readers count them. A later part of a file begins with the file's head again."""
    n_head = plain(piece.data[: piece.head], encoding).count(b"\n")
    texts, shift = plain(piece.data, encoding).removesuffix(b"\n").split(b"\n"), piece.first_line - n_head
    near = range(line - shift - _N_AROUND, line - shift + _N_AROUND + 1) if line else range(_N_WITHOUT_PLACE)
    shown = [at for at in sorted({*range(_N_FIRST), *near}) if 0 <= at < len(texts)]
    return [(at + (shift if at >= n_head else 1), texts[at][:_WIDEST].decode(errors="replace")) for at in shown]
