"""The commands of reference datasets."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import polars as pl
import typer

from ...api.registry import DEFAULT_PORT, Registry
from ...model.errors import SensorlakeError
from ...model.wording import counted, some
from ...registry.audit import as_yaml
from ...registry.declaration import SCALE_VARIABLE, scale_of
from .. import options
from ..app import FAILED
from ..terminal import say, say_json, show, warn

commands = typer.Typer(name="registry", help="Reference datasets, locked in registry.yaml.", no_args_is_help=True)

Result = dict[str, Any]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A dataset in registry.yaml.")]
AnyName = Annotated[str | None, typer.Argument(metavar="[NAME]", help="A dataset in registry.yaml; all if left out.")]
Scale = Annotated[
    str | None, typer.Option("--scale", metavar="S", help="tiny, small or medium; default: DATASET_SCALE, else small.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_ACTIONS = {
    "published": "is published",
    "refreshed": "is published afresh",
    "unchanged": "is in place, and every byte is right",
    "verified": "is whole: every byte is right",
    "rolled_back": "is rolled back",
    "publish": "would be published",
    "refresh": "would be published afresh",
    "rollback": "would be rolled back",
}


@commands.command()
def audit(
    urls: Annotated[list[str], typer.Argument(metavar="URL...", help="http://, https://, file: or a path; or `tpch`.")],
    name: Annotated[str, typer.Option(metavar="N", help="What to call the dataset.")],
    as_json: Json = False,
) -> None:
    """Print a registry that locks a source as it is now. Changes nothing."""
    registry = Registry.audit(urls, name=name, _tell=warn)
    if as_json:
        say_json(registry)
    else:
        print(as_yaml(registry), end="")


@commands.command()
def publish(
    context: typer.Context,
    name: AnyName = None,
    scale: Scale = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Fetch it again. The locks still hold.")] = False,
    dry_run: options.DryRun = False,
    as_json: Json = False,
) -> None:
    """Fetch, check and publish a dataset. If it is there already, check every byte and fetch nothing."""
    registry = _registry(context)
    wanted = [(each, scale_of(scale)) for each in ([name] if name else registry.datasets)]
    _each(partial(registry.publish, refresh=refresh, dry_run=dry_run), wanted, as_json, is_named=bool(name))


@commands.command()
def verify(context: typer.Context, name: AnyName = None, scale: Scale = None, as_json: Json = False) -> None:
    """Check every byte of what is published. With no name or scale: every scale that has been."""
    registry = _registry(context)
    is_open = not (name or scale or os.environ.get(SCALE_VARIABLE))

    def scales(each: str) -> list[str]:
        tiers = registry.datasets[each] if is_open else []
        return [tier for tier in tiers if registry.history(each, tier)["history"]] or [scale_of(scale)]

    wanted = [(each, tier) for each in ([name] if name else registry.datasets) for tier in scales(each)]
    _each(registry.verify, wanted, as_json, is_named=bool(name))


@commands.command()
def resolve(
    context: typer.Context,
    name: Name,
    scale: Scale = None,
    as_json: Annotated[bool, typer.Option("--json", help="It prints JSON anyway.")] = False,
) -> None:
    """Print where a dataset's files are, as JSON, once all of them have been verified."""
    say_json(_registry(context).resolve(name, scale))


@commands.command()
def rollback(
    context: typer.Context,
    name: Name,
    manifest: Annotated[str, typer.Option(metavar="DIGEST", help="From `registry history`.")],
    scale: Scale = None,
    dry_run: options.DryRun = False,
    as_json: Json = False,
) -> None:
    """Make an earlier generation active again."""
    (say_json if as_json else _say)(_registry(context).rollback(name, scale, manifest=manifest, dry_run=dry_run))


@commands.command()
def history(context: typer.Context, name: Name, scale: Scale = None, as_json: Json = False) -> None:
    """List the manifests that have been active, and the orphans."""
    result = _registry(context).history(name, scale)
    if as_json:
        return say_json(result)
    columns = {"number": pl.Int64, "ts": pl.String, "action": pl.String, "manifest": pl.String}
    show(pl.DataFrame(result["history"], columns).with_columns(pl.col("action").fill_null("(damaged)")))
    return _say_orphans(result)


@commands.command()
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(metavar="N", help="On 127.0.0.1; 0 takes any free one.")] = DEFAULT_PORT,
    as_json: Json = False,
) -> None:
    """Offer `resolve`, read-only, at POST /v1/resolve on loopback."""
    with _registry(context).server(port) as server, suppress(KeyboardInterrupt):
        print(f'{{"url": "{server.url}"}}' if as_json else f"Resolving at POST {server.url}", flush=True)
        server.serve_forever()


def _registry(context: typer.Context) -> Registry:
    return Registry(context.obj, _tell=warn)


def _each(
    act: Callable[[str, str], Result], wanted: Sequence[tuple[str, str]], as_json: bool, *, is_named: bool
) -> None:
    """Acts on the dataset that was named, or on many. Each stands alone, so one that fails doesn't stop the rest."""
    if is_named:
        return (say_json if as_json else _say)(act(*wanted[0]))
    results = []
    for name, scale in wanted:
        try:
            results.append(act(name, scale))
        except SensorlakeError as error:
            warn(str(error), "red")
    if as_json:
        say_json(results)
    for result in [] if as_json else results:
        _say(result)
    raise typer.Exit(FAILED if len(results) < len(wanted) else 0)


def _say(result: Result) -> None:
    objects = result["objects"]
    size = f"{counted(len(objects), 'file')}, {counted(sum(each['size_bytes'] for each in objects), 'byte')}"
    if result.get("dry_run"):
        say("A dry run; nothing was fetched or written.", "bold")
    say(f"{result['dataset']} at scale {result['scale']} {_ACTIONS[result['action']]} ({size}).")
    if result["manifest"]:
        say(f"Manifest {result['manifest']}")
    if adopted := result.get("adopted"):
        say(f"Adopted, as they lay there already: {some(adopted)}.")
    if result.get("reply_lost"):
        warn("The store's reply was lost, but the switch that stands is this very one.")
    _say_orphans(result)


def _say_orphans(result: Result) -> None:
    if orphans := result["orphans"]:
        warn(f"{counted(len(orphans), 'orphan')}, safe to delete while nobody is publishing: {some(orphans, 3)}")
    if unsure := result["ambiguous"]:
        warn(f"{counted(len(unsure), 'file')} may belong to a damaged pointer, and should stay: {some(unsure, 3)}")
