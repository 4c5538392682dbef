"""A headless Chromium that may reach only files and this machine's loopback address.

A test module takes the fixture with `from browsers import browser  # noqa: F401`.
"""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pytest

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class Visit:
    """A Playwright page, with the errors that it raised and the outside addresses that it asked for in vain."""

    page: Any
    errors: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium

    @contextmanager
    def visit(self, target, width=1360, height=900, **options):
        """Opens a file or a loopback URL. `options` are those of Playwright's `new_context`."""
        with self._chromium.new_context(viewport={"width": width, "height": height}, **options) as context:
            visit = Visit(context.new_page())

            def refuse(route):
                visit.outside.append(route.request.url)
                route.abort()

            context.route(_is_outside, refuse)
            visit.page.on("pageerror", lambda error: visit.errors.append(str(error)))
            visit.page.on("console", lambda said: visit.errors.append(said.text) if said.type == "error" else None)
            visit.page.goto(target if isinstance(target, str) else target.resolve().as_uri(), timeout=120_000)
            yield visit


def _is_outside(url):
    parts = urlsplit(url)
    return parts.scheme not in {"file", "data", "blob"} and parts.hostname != "127.0.0.1"


@contextmanager
def launched():
    """The Chromium on PATH. Without one the test skips, or fails if all tests must run."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        (pytest.fail if os.environ.get("SENSORLAKE_TEST_ALL") == "1" else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield Browser(chromium)
        finally:
            chromium.close()


@pytest.fixture(scope="module")
def browser():
    with launched() as one:
        yield one
