"""The command that shows how a file is read."""

from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
import typer
import yaml

from ...model.errors import UnreadableError, UsageError
from ...model.time import runs
from ...model.wording import some
from ...readers import Description, inspection
from ..terminal import say, say_json, show, warn

_N_REJECTED_SHOWN = 5


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A logger's file, in any format.")],
    timezone: Annotated[str | None, typer.Option(metavar="Z", help="The zone of times that state none.")] = None,
    format: Annotated[Literal["table", "json"], typer.Option(help="For people, or for programs.")] = "table",
    rows: Annotated[bool, typer.Option("--rows", help="Print the readings as clean CSV.")] = False,
    date_order: Annotated[str | None, typer.Option(metavar="dmy|mdy|ymd", help="For dates that leave it open.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A source's setting, such as decimal=, or table=Hourly."),
    ] = None,
) -> None:
    """Show how a file is read. This needs no project."""
    given = dict(map(_setting, settings or ())) | ({"date_order": date_order} if date_order else {})
    try:
        found = inspection.inspect(file, **{"timezone": timezone} | given)
    except UnreadableError as error:
        hint = "\nHere, give a setting as --set KEY=VALUE." if "sensorlake.yaml" in str(error) else ""
        raise UnreadableError(f"{error}{hint}") from None
    if rows:
        show(_clean(found), "json" if format == "json" else "csv")
    elif format == "json":
        say_json(inspection.facts(found))
    else:
        _say_facts(file, found)
    _warn(found)


def _setting(text: str) -> tuple[str, Any]:
    key, is_pair, value = text.partition("=")
    if not is_pair or key == "file":
        raise UsageError(f"--set {text}: write a source's key and its value, such as --set date_order=dmy.")
    try:
        return key, yaml.load(value, yaml.BaseLoader) if value.startswith(("[", "{")) else value
    except yaml.YAMLError:
        raise UsageError(f"--set {text}: write a list as [a, b], and a mapping as {{a: b}}.") from None


def _clean(found: Description) -> pl.DataFrame:
    spelling = "%Y-%m-%dT%H:%M:%S%.f" + ("Z" if found.timezone else "")
    headers = {column.name: column.header for column in found.columns if column.header != "ts"}
    return found.rows.rename(headers).with_columns(pl.col("ts").dt.to_string(spelling))


def _say_facts(file: Path, found: Description) -> None:
    facts = inspection.facts(found)
    say(f"{file}: {found.format}, {facts['rows']:,} rows", "bold")
    if not found.columns and not facts["rows"]:
        return
    source = "as the file states" if found.zone_is_stated else "as given"
    order = {"dmy": ", day first", "mdy": ", month first"}.get(found.date_order or "", "")
    lines = {
        "time": f"{' + '.join(found.time)}{order}",
        "zone": f"{found.timezone}, {source}" if found.timezone else "not stated",
        "from": facts["earliest"],
        "to": facts["latest"],
        "sid": f"{found.sid} ({found.rows[found.sid].n_unique():,})" if found.sid in found.rows.columns else None,
        **{key: found.meta.get(key) for key in ("station", "serial", "table")},
        "long": " + ".join(found.long),
        "header": _lines(found.header),
        "footer": _lines(found.footer),
    }
    for key, value in lines.items():
        if value:
            say(f"  {key:8}{value}")
    say("")
    keys = {
        "name": pl.String,
        "unit": pl.String,
        "type": pl.String,
        "count": pl.Int64,
        "min": pl.Float64,
        "max": pl.Float64,
    }
    show(pl.DataFrame([column for column in facts["columns"] if column["name"] not in found.time], keys))


def _lines(lines: pl.DataFrame) -> str | None:
    """Their numbers, and how the first one starts."""
    if lines.is_empty():
        return None
    spans = [f"{run.start}-{run[-1]}" if len(run) > 1 else f"{run.start}" for run in runs(lines["line"])]
    start = " ".join(lines["text"][0].split())
    return (
        f"line{'s' * (lines.height > 1)} {some(spans, 6)}: {start[:50]}{'...' * (len(start) > 50 or lines.height > 1)}"
    )


def _warn(found: Description) -> None:
    for warning in found.warnings:
        warn(f"Note: {warning}.")
    for column in found.columns:
        if column.n_unreadable:
            warn(f"`{column.header}` has cells that are no number, and count as missing: {column.n_unreadable:,}.")
    if found.n_rejected:
        warn(f"Lines that give no row: {found.n_rejected:,}.")
        for line, reason, text in found.rejected.head(_N_REJECTED_SHOWN).iter_rows():
            warn(f"  line {line}: {reason}: {text[:80]}")
    if found.timezone is None and found.rows.height:
        warn("Its times state no zone, and are shown as written. Give --timezone here, and `timezone` in the source.")
