"""The pages."""

from fastapi import FastAPI


def attach(app: FastAPI) -> None:
    """Adds the pages and their routes."""
