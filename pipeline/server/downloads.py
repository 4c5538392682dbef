"""A table as an answer.

It is written to a temporary file, and sent from there. So a failure is never a table cut short, and a slow client
keeps nobody waiting at the gate.
"""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Literal
from urllib.parse import quote

import polars as pl
from fastapi.responses import StreamingResponse

from ..formats.writers import write_result

Format = Literal["json", "csv", "parquet"]
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
_CHUNK_BYTES = 2**20
# Proxies refuse long headers.
_MOST_NOTICES, _MOST_LETTERS = 8, 300


def download(
    name: str, format: Format, batches: Iterable[pl.DataFrame], notices: Callable[[int], Iterable[str]]
) -> StreamingResponse:
    """`notices` is given the number of rows, and says what the reader should know."""
    n_rows = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal n_rows
        for rows in batches:
            n_rows += rows.height
            yield rows

    with ExitStack() as unless_written:
        file = unless_written.enter_context(tempfile.TemporaryFile(prefix="sensorlake-"))
        write_result(file, format, counted(), {})
        told = [notice[:_MOST_LETTERS] for notice in notices(n_rows)][:_MOST_NOTICES]
        headers = {"Content-Length": str(file.tell()), "Sensorlake-Notices": json.dumps(told)}
        if format != "json":
            headers["Content-Disposition"] = f'attachment; filename="{quote(name)}.{format}"'
        file.seek(0)
        unless_written.pop_all()

    def sent() -> Iterator[bytes]:
        with file:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")

    return StreamingResponse(sent(), headers=headers, media_type=MEDIA_TYPES[format])
