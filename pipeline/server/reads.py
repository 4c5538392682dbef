"""The routes that only read. Their parameters are the options of the commands."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import asdict
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field, model_validator
from pydantic_core import to_json

from ..api import Lake, notices
from ..api.project import project_of
from ..api.query import diff_batches, query_batches, resample_batches
from ..model.errors import nearest
from ..query.catalog import TABLES
from ..query.resample import NOTICES
from .access import Caller, Viewer
from .downloads import MEDIA_TYPES, Format, download
from .lakes import OpenLake, gate

routes = APIRouter(prefix="/datasets/{dataset}", tags=["reading"])
_A_TABLE: dict[int | str, dict[str, Any]] = {200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}
AsOf = Annotated[str | None, Field(description="A commit number, a time or a release.")]


class _Ear(logging.Handler):
    """Keeps what `resample` says for the request that is being answered."""

    def emit(self, record: logging.LogRecord) -> None:
        _TOLD.get([]).append(record.getMessage())


_TOLD = ContextVar[list[str]]("told")
NOTICES.addHandler(_Ear())
NOTICES.setLevel(logging.INFO)


class Question(BaseModel, extra="forbid"):
    unmask: bool = Field(False, description="Show what is labelled pii, too. It takes the right to.")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """As a form sends the fields that nobody has filled in."""
        return {name: value for name, value in given.items() if value not in ("", [""])}

    def of(self, caller: Caller) -> dict[str, Any]:
        """The arguments of the verb."""
        return self.model_dump(exclude={"format"}) | {"unmask": caller.unmasks(self.unmask)}


class Rows(Question):
    sid: list[str] = Field([], description="Only this device; may be repeated.")
    channel: list[str] = Field([], description="Only this channel; may be repeated.")
    start: str | None = Field(None, alias="from", description="From this time on.")
    end: str | None = Field(None, alias="to", description="Up to, but without, this time.")
    format: Format = "json"


class Table(Rows):
    as_of: AsOf = None
    approved: bool = Field(False, description="Only approved data, as it was approved.")
    wide: str | None = Field(None, description="A column per device, of this: mean, sum, value, ...")
    timezone: str | None = Field(None, description="Give times in this zone, and read `from` and `to` in it.")


class Periods(BaseModel):
    day_start: str | None = Field(None, description="When a day begins, such as 09:00.")
    year_start: str | None = Field(None, description="When a year begins, such as 10 or october.")
    day_timezone: str | None = Field(None, description="Where days begin.")
    filled: bool = Field(False, description="Take in the estimates of `filled`.")


class Resampled(Periods, Table):
    every: str = Field(description="The period, such as 15m, 6h, 1d, 1w, 1mo or 1y.")
    min_completeness: float = Field(0.0, description="Below this share, statistics are empty.")
    partial: bool = Field(False, description="Give the period that is not over, too.")


class Changes(Rows):
    table: str
    since: str = Field(description="A commit number, a time or a release.")
    until: AsOf = None


class Number(Periods, Question):
    sid: str
    channel: str
    at: str = Field(description="The reading's time, or one in the period.")
    table: str = "hourly"
    as_of: AsOf = None
    every: str | None = Field(None, description="The number is that of `resample` by this period.")


@routes.get("/tables/{table}", responses=_A_TABLE)
def query(caller: Viewer, lake: OpenLake, dataset: str, table: str, asked: Annotated[Table, Query()]) -> Response:
    """Read a table, now or as it was."""
    _require_table(table)
    arguments = asked.of(caller)
    with gate():
        return _answer(lake, dataset, table, asked, query_batches(lake, dataset, table, **arguments), table)


@routes.get("/resample", responses=_A_TABLE)
def resample(caller: Viewer, lake: OpenLake, dataset: str, asked: Annotated[Resampled, Query()]) -> Response:
    """Aggregate by any period, such as months or water years."""
    arguments = asked.of(caller)
    with gate():
        _TOLD.set(told := list[str]())
        batches = resample_batches(lake, dataset, **arguments)
        return _answer(lake, dataset, "hourly", asked, batches, asked.every, told)


@routes.get("/diff", responses=_A_TABLE)
def diff(caller: Viewer, lake: OpenLake, dataset: str, asked: Annotated[Changes, Query()]) -> Response:
    """List the published numbers that changed, and why."""
    _require_table(asked.table)
    arguments = asked.of(caller)
    with gate():
        batches = diff_batches(lake, dataset, **arguments)
        return _answer(lake, dataset, asked.table, asked, batches, f"{asked.table}-diff")


@routes.get("/explain")
def explain(caller: Viewer, lake: OpenLake, dataset: str, asked: Annotated[Number, Query()]) -> Response:
    """Trace one number to its files and lines, device states, verdicts and reviews."""
    _require_table(asked.table)
    arguments = asked.of(caller)
    with gate():
        return _json(lake.explain(dataset, **arguments))


@routes.get("/status")
def status(caller: Viewer, lake: OpenLake, dataset: str) -> Response:
    """Freshness, service levels, and what needs a person."""
    with gate():
        found = lake.status(dataset)[dataset]
    return _json(asdict(found) | {"ok": found.ok})


def _require_table(table: str) -> None:
    if table not in TABLES:
        raise HTTPException(404, f"There is no table `{table}`. {nearest(table, TABLES)}")


def _json(content: dict[str, Any]) -> Response:
    return Response(to_json(content, inf_nan_mode="null", fallback=str), media_type=MEDIA_TYPES["json"])


def _answer(
    lake: Lake,
    dataset: str,
    table: str,
    asked: Rows,
    batches: Iterable[pl.DataFrame],
    name: str,
    told: Sequence[str] = (),
) -> Response:
    def beside(n_rows: int) -> Iterator[str]:
        if mask := project_of(lake).mask(dataset, asked.unmask):
            yield mask.notice
        if isinstance(asked, Table) and asked.approved:
            yield from notices.of_approved(lake, dataset, asked.sid, asked.channel, asked.start, asked.end, asked.as_of)
        yield from told
        yield from notices.of_devices(lake, dataset, table, asked.sid, n_rows)

    return download(f"{dataset}-{name}", asked.format, batches, beside)
