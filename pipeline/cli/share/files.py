"""The commands of the file tools."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from ... import files
from ...api.project import project_in
from ...model.wording import counted
from ...settings.project import DEFAULT_BUDGET
from ..terminal import say, say_json

commands = typer.Typer(
    name="files", help="Convert, split, filter and publish plain files, with no project.", no_args_is_help=True
)

Json = Annotated[bool, typer.Option("--json", help="Print JSON, as is done anyway when the output is no terminal.")]
Budget = Annotated[
    str | None, typer.Option("--memory-budget", metavar="SIZE", help="Default: the project's, if any, else 2GiB.")
]


@commands.command()
def ingest(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SRC", help="A folder or a file.")],
    destination: Annotated[str, typer.Argument(metavar="DST", help="The folder to write to.")],
    normalize: Annotated[
        bool | None,
        typer.Option(
            "--normalize/--no-normalize",
            help="Convert csv, tsv, psv, txt, json, jsonl, ndjson, msgpack and xlsx to Parquet.",
            show_default=False,
        ),
    ] = None,
    memory_budget: Budget = None,
    as_json: Json = False,
) -> None:
    """Copy a folder, keeping its layout."""
    done = files.ingest(source, destination, normalize=normalize, memory_budget=_budget(context, memory_budget))
    words = f"Ingested {counted(done['files'], 'file')} into {destination}, converting {counted(done['rows'], 'row')}."
    _report(done, words, as_json)


@commands.command()
def split(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A table in Parquet, or a format that `ingest` reads.")],
    folder: Annotated[str, typer.Argument(metavar="DIR", help="Where the parts go.")],
    max_rows: Annotated[int, typer.Option(metavar="N", help="The rows in each part but the last.")],
    format: Annotated[
        str | None, typer.Option(metavar="F", help="Such as parquet or csv; default: the file's.")
    ] = None,
    memory_budget: Budget = None,
    as_json: Json = False,
) -> None:
    """Cut a file into parts of so many rows."""
    done = files.split(file, folder, max_rows=max_rows, format=format, memory_budget=_budget(context, memory_budget))
    _report(done, f"Wrote {counted(done['rows'], 'row')} to {folder} in {counted(done['parts'], 'part')}.", as_json)


@commands.command()
def filter(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SRC", help="A folder of Parquet files, or one file.")],
    clean: Annotated[str, typer.Argument(metavar="CLEAN", help="For the rows that pass every rule.")],
    trash: Annotated[str, typer.Argument(metavar="TRASH", help="For the others, with their audit_error_code.")],
    rules: Annotated[list[str], typer.Option("--rule", metavar="RULE", help="Such as 'rh <= 100'; may be repeated.")],
    partition: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Only the folders of this name; may be repeated.")
    ] = None,
    memory_budget: Budget = None,
    as_json: Json = False,
) -> None:
    """Sort rows into a clean tree and a trash tree. Rule i sets bit i of the code, and a null fails."""
    budget = _budget(context, memory_budget)
    done = files.filter(source, clean, trash, rules=rules, partition=partition or (), memory_budget=budget)
    read = f"Read {counted(done['rows'], 'row')} in {counted(done['files'], 'file')}"
    _report(done, f"{read}: {done['clean_rows']:,} went to {clean}, and {done['trash_rows']:,} to {trash}.", as_json)


@commands.command()
def gold(
    context: typer.Context,
    clean: Annotated[str, typer.Argument(metavar="CLEAN", help="A folder of Parquet files.")],
    destination: Annotated[str, typer.Argument(metavar="GOLD", help="The table's folder, or s3://bucket/prefix.")],
    version: Annotated[str, typer.Option(metavar="V", help="A version, once published, never changes.")],
    table: Annotated[str | None, typer.Option(metavar="NAME", help="The table's name; default: its folder's.")] = None,
    memory_budget: Budget = None,
    as_json: Json = False,
) -> None:
    """Publish a clean tree as a verified version of a table."""
    done = files.gold(clean, destination, version=version, table=table, memory_budget=_budget(context, memory_budget))
    size = f"{counted(done['rows'], 'row')} in {counted(done['files'], 'file')}"
    _report(done, f"Version {version} has {size}, verified: {done['manifest']}", as_json)


def _budget(context: typer.Context, given: str | None) -> int | str:
    if given:
        return given
    return project.memory_budget if (project := project_in(Path(context.obj))) else DEFAULT_BUDGET


def _report(result: Mapping[str, object], words: str, as_json: bool) -> None:
    if as_json or not sys.stdout.isatty():
        say_json(result)
    else:
        say(words)
