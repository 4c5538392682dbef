"""The commands that show the lake to people, and hand it to other tools. Each prints where its result is."""

from typing import Annotated

import typer

from ...exports.export import Format
from ...exports.schema import settings_schema
from ...query.catalog import TABLES
from .. import options
from ..app import lake_of
from ..summaries import say_masked
from ..terminal import say_json


def export(
    context: typer.Context,
    dataset: options.Dataset,
    table: Annotated[str, typer.Argument(metavar="TABLE", help=", ".join(TABLES), autocompletion=lambda: list(TABLES))],
    format: Annotated[Format | None, typer.Option("--format", help="Default: by the suffix of -o.")] = None,
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="PATH", help="Default: in exports/. For openlineage it may be a URL."),
    ] = None,
    sid: options.Sids = None,
    channel: options.Channels = None,
    start: options.From = None,
    end: options.To = None,
    as_of: options.AsOf = None,
    unmask: options.Unmask = False,
) -> None:
    """Write a table with its flags and units, a Delta view of it, or its lineage."""
    lake = lake_of(context)
    print(lake.export(**context.params))
    if format not in ("delta", "openlineage"):
        say_masked(lake, dataset, unmask)


def schema() -> None:
    """Print the JSON Schema of sensorlake.yaml, for an editor to complete and check the settings with."""
    say_json(settings_schema())
