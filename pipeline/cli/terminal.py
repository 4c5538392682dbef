"""Results go to standard output; progress and warnings go to standard error."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import polars as pl
from rich.console import Console
from rich.text import Text

from ..exports.destination import drafted, refuse_other_format
from ..formats.cell_text import with_iso_times
from ..formats.writers import write_result
from ..ledger.dataset import Progress
from ..model.errors import UsageError
from ..model.time import iso
from ..model.wording import counted

Format = Literal["table", "csv", "json", "parquet"]
_SUFFIXES: dict[str, Format] = {".csv": "csv", ".json": "json", ".parquet": "parquet"}
_ROWS_ON_A_SCREEN = 60
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def text(words: str, style: str = "") -> Text:
    """Words that may come from a file: never markup, and with no control characters for the terminal to obey."""
    return Text(re.sub(_CONTROLS, "\ufffd", words), style)


def say(words: str, style: str = "") -> None:
    Console(soft_wrap=True, highlight=False).print(text(words, style))


def say_details(*lines: tuple[object, str]) -> None:
    """Indents each line that applies."""
    for applies, line in lines:
        if applies:
            say(f"  {line}")


def warn(words: str, style: str = "yellow") -> None:
    Console(stderr=True, soft_wrap=True, highlight=False).print(text(words, style))


class _Log(logging.Handler):
    style = ""

    def emit(self, record: logging.LogRecord) -> None:
        warn(self.format(record), self.style)


@contextmanager
def relaying(logger: logging.Logger, form: str = "%(message)s", style: str = "yellow") -> Iterator[None]:
    """Shows what a logger is told, which nobody hears otherwise."""
    level, handler = logger.level, _Log()
    handler.style, handler.formatter = style, logging.Formatter(form, "%H:%M:%S")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=lambda other: iso(other) if isinstance(other, datetime) else str(other)))


def show(rows: pl.DataFrame | Iterator[pl.DataFrame], format: Format | None = None, output: Path | None = None) -> int:
    """Prints a table or its batches, or writes to a file, whose suffix may choose the format. Counts the rows."""
    output = None if output == Path("-") else output
    format = format or (_format_of(output) if output else "table")
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise UsageError("Parquet is not for a terminal. Name a file with -o FILE.")
    heights = []

    def tallied(batch: pl.DataFrame) -> pl.DataFrame:
        heights.append(batch.height)
        return batch

    batches = map(tallied, [rows] if isinstance(rows, pl.DataFrame) else rows)
    sys.stdout.flush()
    with _whole(output) if output else nullcontext(sys.stdout.buffer) as file:
        if format == "table":
            file.write(_aligned(batches, shorten=output is None and sys.stdout.isatty()).encode())
        else:
            write_result(file, format, batches, {}, is_saved=output is not None)
        file.flush()
    if output:
        warn(f"Wrote {counted(sum(heights), 'row')} to {output}.", "")
    return sum(heights)


def _format_of(file: Path) -> Format:
    remedy = "End the name with .csv, .json or .parquet, or use `sensorlake export`."
    refuse_other_format(file, _SUFFIXES, remedy)
    return _SUFFIXES.get(file.suffix.lower(), "csv")


@contextmanager
def _whole(path: Path) -> Iterator[Any]:
    with drafted(path) as draft, open(draft, "wb") as file:
        yield file


def _ends(batches: Iterator[pl.DataFrame]) -> tuple[pl.DataFrame, int]:
    """The first and the last rows, as many as fit on a screen, and how many lie between them."""
    ends, n_left_out, half = pl.DataFrame(), 0, _ROWS_ON_A_SCREEN // 2
    for batch in batches:
        ends = pl.concat([ends, batch], how="diagonal")
        if (excess := ends.height - _ROWS_ON_A_SCREEN) > 0:
            ends, n_left_out = ends[[*range(half), *range(-half, 0)]], n_left_out + excess
    return ends, n_left_out


def _aligned(batches: Iterator[pl.DataFrame], *, shorten: bool) -> str:
    shown, n_left_out = _ends(batches) if shorten else (pl.concat(batches), 0)
    cells = with_iso_times(shown).select(
        pl.all().cast(pl.String).fill_null("").str.replace_all(rf"{_CONTROLS}|\n", " ")
    )
    cells = pl.concat([pl.DataFrame({name: [name] for name in cells.columns}), cells])
    widths = cells.select(pl.all().str.len_chars().max()).row(0, named=True)
    padded = [
        pl.nth(at).str.pad_start(widths[name]) if dtype.is_numeric() else pl.nth(at).str.pad_end(widths[name])
        for at, (name, dtype) in enumerate(shown.schema.items())
    ]
    lines = cells.select(pl.concat_str(padded, separator="  ").str.strip_chars_end()).to_series().to_list()
    if n_left_out:
        lines.insert(1 + _ROWS_ON_A_SCREEN // 2, f"... {n_left_out:,} more rows; --format csv gives them all")
    return "\n".join(lines) + "\n"


@contextmanager
def progress() -> Iterator[Progress]:
    """Shows long work: as bars on a terminal, else as a line every few seconds."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def line(task: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > 5:
                last = time.monotonic()
                warn(f"{task}: {done:,} of {total:,}", "")

        yield line
        return
    from rich import progress as rich

    columns = (rich.SpinnerColumn(), rich.TextColumn("{task.description}"), rich.BarColumn(), rich.MofNCompleteColumn())
    with rich.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bars:
        task_id = bars.add_task("Looking at the lake", total=None)
        yield lambda task, done, total: bars.update(task_id, description=task, completed=done, total=total)
