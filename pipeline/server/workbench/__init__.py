"""The pages, and the routes that feed them. These are private: programs use those under `/api/v1/`."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from . import checks, entries, lines, network, origins, overview, todo

_PAGES = Path(__file__).with_name("pages")


def attach(app: FastAPI) -> None:
    """Adds the pages and their routes."""
    for module in (overview, todo, lines, entries, origins, checks, network):
        app.include_router(module.routes, prefix="/workbench/{dataset}", include_in_schema=False)
    plotly = find_spec("plotly")
    assert plotly and plotly.origin
    app.mount("/pages", StaticFiles(directory=_PAGES))
    app.mount("/plotly", StaticFiles(directory=Path(plotly.origin).with_name("package_data")))
    app.add_api_route("/", lambda: FileResponse(_PAGES / "index.html"), include_in_schema=False)
