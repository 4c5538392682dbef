"""`serve`, and the users who may sign in to it."""

import socket
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

import polars as pl
import typer

from ...api.project import project_of, refuse_placeholders
from ...server import PORT
from .. import options
from ..app import lake_of
from ..terminal import say, show, warn

if TYPE_CHECKING:
    from ...server.users import Users

Name = Annotated[str, typer.Argument(metavar="NAME", help="As it goes on record.")]
commands = typer.Typer(name="user", help="Who may sign in to `serve`.", no_args_is_help=True)


def serve(
    context: typer.Context,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help=f"Default: {PORT}, or any free one if that is taken."),
    ] = None,
    host: Annotated[
        str, options.option("--host", "ADDRESS", "Where to listen. Any but loopback demands users.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, options.option("--allow-host", "NAME", "A further name that it is reached by; demands users.")
    ] = None,
) -> None:
    """Serve the workbench, to look at the data and mend it in a browser, and the HTTP interface."""
    from ...server.app import create_app
    from ...server.fence import is_loopback
    from ...server.listening import listen, server_of, url_of

    names = [host, *(allow_host or ()), *([] if is_loopback(host) else [socket.gethostname()])]
    app = create_app(context.obj, hosts=names)
    with listen(PORT if port is None else port, host, or_any=port is None) as listener, suppress(KeyboardInterrupt):
        if not is_loopback(host):
            warn("Tokens and data travel unencrypted. Outside a network that you trust, put a proxy with TLS in front.")
        say(f"The workbench is at {url_of(listener)}\nCtrl-C stops it.", "bold")
        server_of(app).run([listener])


@commands.command()
def add(
    context: typer.Context,
    name: Name,
    role: Annotated[
        Literal["viewer", "editor", "approver"], typer.Option(help="To read; to edit too; to approve and reopen too.")
    ] = "viewer",
    unmask: Annotated[bool, typer.Option("--unmask", help="May see what is labelled pii.")] = False,
) -> None:
    """Add a user, and print their token. Once there is a user, everyone must sign in."""
    refuse_placeholders(name, None)
    token = _users(context).add(name.strip(), role, unmask)
    warn(f"Added {name} as {role}. Hand them this token; it can't be shown again.", "")
    print(token)


@commands.command("list")
def list_users(context: typer.Context, format: options.TableFormat = None) -> None:
    """List the users and their rights."""
    rows = [(name, user.role, user.unmask) for name, user in sorted(_users(context).all().items())]
    show(pl.DataFrame(rows, {"name": pl.String, "role": pl.String, "unmask": pl.Boolean}, orient="row"), format)


@commands.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a user. Their token stops working at once; what they recorded stays."""
    _users(context).remove(name)
    say(f"Removed {name}.")


def _users(context: typer.Context) -> "Users":
    from ...server.users import Users

    return Users(project_of(lake_of(context)).home)
