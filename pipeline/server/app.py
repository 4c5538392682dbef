"""The web application of one project."""

from collections.abc import Callable, Sequence
from pathlib import Path

from fastapi import FastAPI

from ..api import Lake
from ..model.errors import UsageError
from ..model.version import VERSION
from . import reads, session, workbench, writes
from .access import Door
from .fence import Fence, is_loopback
from .lakes import Lakes
from .refusals import Refusal, answer_failures
from .users import Users

PREFIX = "/api/v1"


def create_app(
    directory: Path,
    *,
    hosts: Sequence[str] = (),
    dagster_url: str | None = None,
    opener: Callable[[], Lake] | None = None,
) -> FastAPI:
    """`hosts` are the names and addresses that it is reached by. Any but loopback's demands users."""
    home = directory.resolve()
    lakes, users = Lakes(home, opener or (lambda: Lake(home))), Users(home)
    lakes.current()
    names = [host for host in hosts if not is_loopback(host)]
    if names and not users.all():
        raise UsageError(
            f"Other machines could reach `{names[0]}`, so everyone must sign in, and there are no users yet. "
            "Add one with `sensorlake user add NAME --role approver`."
        )
    # The pages that FastAPI would make of the description load their scripts from the internet.
    app = FastAPI(
        title="sensorlake", version=VERSION, openapi_url=f"{PREFIX}/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.lakes, app.state.door, app.state.dagster_url = lakes, Door(users, bool(names)), dagster_url
    app.add_middleware(Fence, names=names)
    answer_failures(app)
    for routes in (session.routes, reads.routes, writes.routes):
        app.include_router(routes, prefix=PREFIX, responses={"4XX": {"model": Refusal}})
    workbench.attach(app)
    return app
