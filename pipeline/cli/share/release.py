"""The commands of releases."""

from typing import Annotated

import polars as pl
import typer

from ...api.releases import verify_release
from ...model.wording import counted
from .. import options
from ..app import given, lake_of
from ..terminal import say, say_json, show, warn
from .registry import Json

commands = typer.Typer(name="release", help="Frozen, citable versions of a dataset.", no_args_is_help=True)
_LISTED = ("dataset", "name", "start", "end", "commit", "outdated", "by", "reason", "uri")


@commands.command()
def create(
    context: typer.Context,
    dataset: options.Dataset,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as v2026; it also works as --as-of NAME.")],
    by: options.By,
    reason: options.Reason,
    start: options.From = None,
    end: options.To = None,
    allow_pending: Annotated[
        bool, typer.Option("--allow-pending", help="Release without pending amendments and open windows.")
    ] = False,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="For the citation.")] = None,
    authors: Annotated[
        list[str] | None, typer.Option("--author", metavar="WHO", help="For the citation; may be repeated.")
    ] = None,
    license: Annotated[str | None, typer.Option(metavar="ID", help="For the citation, such as CC-BY-4.0.")] = None,
    doi: Annotated[str | None, typer.Option("--doi", metavar="DOI", help="For the citation.")] = None,
    unmask: Annotated[bool, typer.Option("--unmask", help="Include what is labelled pii.")] = False,
    approved: options.Approved = False,
    as_json: Json = False,
) -> None:
    """Freeze the closed windows, or a range of them, with flags, states, reviews, checksums and a citation."""
    made = lake_of(context).create_release(**given(context, "as_json"))
    if made["masked"]:
        warn(f"Left empty as personal data: {', '.join(made['masked'])}.")
    if made["expired_before"]:
        warn(f"Retention had removed some of what lay before {made['expired_before']}.")
    if as_json:
        return say_json(made)
    held = f"{counted(made['rows']['refined'], 'reading')} from {made['start']} up to {made['end']}"
    return say(f"Released {name} of {dataset}: {held}, as of commit {made['commit']}.\n{made['uri']}")


@commands.command("list")
def list_releases(context: typer.Context, dataset: options.AnyDataset = None, as_json: Json = False) -> None:
    """List the releases, and say which are outdated."""
    releases = lake_of(context).releases(dataset)
    if as_json:
        say_json(releases)
    elif releases:
        show(pl.DataFrame([{key: release[key] for key in _LISTED} for release in releases]))
    else:
        say("There is no release yet. Make one with: sensorlake release create DATASET NAME --by WHO --reason WHY")


@commands.command()
def verify(
    context: typer.Context,
    dataset: Annotated[str, typer.Argument(metavar="DATASET", help="A dataset; or, alone, a release's folder.")],
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One of its releases.")] = None,
    as_json: Json = False,
) -> None:
    """Check every byte of a release: in the lake, or as a plain folder with no project."""
    found = lake_of(context).verify_release(dataset, name) if name else verify_release(dataset)
    if as_json:
        return say_json(found)
    whole = f"Release {found['name']} of {found['dataset']} is whole: {counted(found['files'], 'file')}."
    return say(f"{whole}\nManifest {found['manifest']}")
