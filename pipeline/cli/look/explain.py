"""A number's trace as a tree."""

from typing import Annotated, Literal

import typer
from rich.console import Console
from rich.tree import Tree

from ...api.outline import Node, outline
from ...query.traces.explain import Trace
from .. import options
from ..app import lake_of
from ..options import TextOrJson
from ..summaries import say_masked
from ..terminal import say_json, text


def say_trace(trace: Trace) -> None:
    console = Console(highlight=False)
    (console if console.is_terminal else Console(width=1000, highlight=False)).print(_tree(outline(trace)))


def _tree(node: Node) -> Tree:
    tree = Tree(text(node.text, "bold" if node.parts else ""))
    tree.children = [*map(_tree, node.parts)]
    return tree


def explain(
    context: typer.Context,
    dataset: options.Dataset,
    sid: options.Sid,
    channel: options.Channel,
    at: Annotated[str, typer.Option(metavar="T", help="A time in the hour or day, or that of the reading.")],
    table: Annotated[
        Literal["refined", "hourly", "daily", "filled"], typer.Option(help="Where the number stands.")
    ] = "hourly",
    as_of: options.AsOf = None,
    format: TextOrJson = "text",
    unmask: options.Unmask = False,
    every: Annotated[str | None, options.option("--every", "P", "The number is that of `resample --every P`.")] = None,
    day_start: options.DayStart = None,
    year_start: options.YearStart = None,
    day_timezone: options.DayTimezone = None,
    filled: options.Filled = False,
) -> None:
    """Trace one number to its files, lines, device state and verdicts."""
    lake = lake_of(context)
    trace = lake.explain(**{name: given for name, given in context.params.items() if name != "format"})
    (say_json if format == "json" else say_trace)(trace)
    say_masked(lake, dataset, unmask)
