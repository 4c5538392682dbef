"""The ledger as OpenLineage run events. Import this only once the `openlineage` extra is known to be there."""

import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import polars as pl
from openlineage.client import event_v2 as ol
from openlineage.client import facet_v2 as facets
from openlineage.client.transport.file import FileConfig, FileTransport
from openlineage.client.transport.http import ApiKeyTokenProvider, HttpConfig, HttpTransport

from ..ledger import Snapshot
from ..model.errors import SensorlakeError, UsageError, nearest
from ..model.time import iso, time_of
from ..model.version import VERSION
from ..query.masking import NO_MASK
from ..query.scope import Scope
from ..tables.catalog import DERIVED, columns_of, zone_of
from . import verdicts
from .batches import batches

_PRODUCER = f"pkg:generic/sensorlake@{VERSION}"
_ENDPOINT = "api/v1/lineage"
_MAX_FILES = 100


def run_events(snapshot: Snapshot, table: str, scope: Scope) -> list[ol.RunEvent]:
    """A START and a COMPLETE for each commit in scope that wrote to the table, or to one that it comes from.

    A run's id follows from its commit, so sending again adds nothing. Each table's last run also has the metrics of the
    whole table, and the verdict counts if it reads or writes `refined`.
    """
    if table not in (known := ["raw", *DERIVED]):
        raise UsageError(f"`{table}` is not computed by runs, so it has no lineage. {nearest(table, known)}")
    tables = [table]
    while tables[0] != "raw":
        tables.insert(0, DERIVED[tables[0]].source)
    events = [event for name in tables for event in _Job(snapshot, name, scope).events()]
    return [event for _, event in sorted(events, key=lambda each: each[0])]


def write(events: Iterable[ol.RunEvent], path: Path) -> None:
    """Appends an event per line."""
    transport = FileTransport(FileConfig(log_file_path=str(path), append=True))
    for event in events:
        transport.emit(event)


def send(events: Iterable[ol.RunEvent], url: str) -> str:
    """Posts to a server, with OPENLINEAGE_API_KEY if that is set, and gives the address without any credentials."""
    base = url.rstrip("/").removesuffix(f"/{_ENDPOINT}")
    config = HttpConfig(url=f"{base}/", endpoint=_ENDPOINT, timeout=30)
    config.retry = config.retry | {"total": 2, "connect": 2, "read": 2}
    if key := os.environ.get("OPENLINEAGE_API_KEY"):
        config.auth = ApiKeyTokenProvider({"api_key": key})
    scheme, _, rest = base.partition("://")
    shown = f"{scheme}://{rest.rpartition('@')[2]}/{_ENDPOINT}"
    try:
        transport = HttpTransport(config)
        for event in events:
            transport.emit(event)
    except (OSError, ValueError) as error:
        answer = getattr(error, "response", None)
        cause = f"it answered {answer.status_code}" if answer is not None else f"it failed ({type(error).__name__})"
        raise SensorlakeError(
            f"{shown} did not take the events: {cause}. Check the address and OPENLINEAGE_API_KEY, then export again."
        ) from error
    return shown


class _Job:
    """The runs that wrote one table."""

    def __init__(self, snapshot: Snapshot, table: str, scope: Scope) -> None:
        self._snapshot, self._table, self._scope = snapshot, table, scope
        self._objects = snapshot.log("objects").filter(pl.col("table") == table)
        kind = facets.job_type_job.JobTypeJobFacet("BATCH", "SENSORLAKE", "JOB", producer=_PRODUCER)
        self._job = ol.Job(snapshot.dataset_id.split("/")[0], f"{snapshot.dataset_name}.{table}", {"jobType": kind})

    def events(self) -> Iterator[tuple[int, ol.RunEvent]]:
        size = pl.col("n_records", "size_bytes").filter("live").sum()
        runs = self._objects.group_by("commit").agg(
            size, pl.col("live").sum(), pl.col("hour").min(), pl.col("hour_end").max()
        )
        runs = runs.join(self._snapshot.log("commits"), "commit").sort("commit")
        for run in self._scope.narrow(runs, "ts").iter_rows(named=True):
            then, is_last = self._snapshot.as_of(run["commit"]), run["commit"] == runs["commit"][-1]
            span = (iso(time_of(run[edge])) for edge in ("hour", "hour_end"))
            nominal = facets.nominal_time_run.NominalTimeRunFacet(*span, producer=_PRODUCER)
            run_id = uuid.uuid5(uuid.NAMESPACE_URL, f"{self._job.namespace}/{self._job.name}/{run['event_id']}")
            common: dict[str, Any] = {
                "eventTime": iso(run["ts"]),
                "producer": _PRODUCER,
                "run": ol.Run(str(run_id), {"nominalTime": nominal}),
                "job": self._job,
                "inputs": self._inputs(then, is_last),
                "outputs": [self._output(then, run, is_last)],
            }
            for state in (ol.RunState.START, ol.RunState.COMPLETE):
                yield run["commit"], ol.RunEvent(eventType=state, **common)

    def _inputs(self, then: Snapshot, is_last: bool) -> list[ol.InputDataset]:
        if self._table == "raw":
            paths = then.log("deliveries", after=then.number - 1)["path"].unique().sort().to_list()
            paths = paths if 0 < len(paths) <= _MAX_FILES else [source.path for source in then.settings.sources]
            return [ol.InputDataset(*_identity(path)) for path in paths]
        source = DERIVED[self._table].source
        is_judged = is_last and "refined" in (source, self._table)
        quality = {"dataQualityAssertions": _assertions(self._snapshot)} if is_judged else {}
        return [ol.InputDataset(*_name(then, source), facets={"schema": _schema(then, source)}, inputFacets=quality)]

    def _output(self, then: Snapshot, run: dict[str, Any], is_last: bool) -> ol.OutputDataset:
        written = facets.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(
            run["n_records"], run["size_bytes"], run["live"], producer=_PRODUCER
        )
        version = facets.dataset_version_dataset.DatasetVersionDatasetFacet(str(then.number), producer=_PRODUCER)
        about: dict[str, Any] = {"schema": _schema(then, self._table), "version": version}
        if is_last:
            about["dataQualityMetrics"] = self._metrics()
        return ol.OutputDataset(*_name(then, self._table), facets=about, outputFacets={"outputStatistics": written})

    def _metrics(self) -> Any:
        """Counts only: they say nothing of values that are masked."""
        metrics, live = facets.data_quality_metrics_dataset, self._objects.unique("key", keep="last").filter("live")
        columns = {}
        if self._table == "refined":
            for row in _counts(self._snapshot).filter(pl.col("check") == verdicts.SUMMARY).iter_rows(named=True):
                n = sum(row[meaning] for meaning in verdicts.MEANINGS.values())
                columns[row["channel"]] = metrics.ColumnMetrics(nullCount=row["missing"], count=n)
        n_rows, n_bytes = (int(live[column].sum()) for column in ("n_records", "size_bytes"))
        return metrics.DataQualityMetricsDatasetFacet(columns, n_rows, n_bytes, live.height, producer=_PRODUCER)


def _counts(snapshot: Snapshot) -> pl.DataFrame:
    each = batches(snapshot, "refined", Scope(snapshot.ts, NO_MASK))
    return snapshot.remember("verdicts", lambda: verdicts.total(verdicts.count(snapshot.settings, r) for r in each))


def _assertions(snapshot: Snapshot) -> Any:
    """An assertion per channel and check, which succeeds if no reading failed it."""
    quality = facets.data_quality_assertions_dataset
    assertions = [
        quality.Assertion(
            assertion=row["check"],
            success=not row["fail"],
            column=row["channel"],
            params={meaning: row[meaning] for meaning in verdicts.MEANINGS.values()},
        )
        for row in _counts(snapshot).iter_rows(named=True)
    ]
    return quality.DataQualityAssertionsDatasetFacet(assertions, producer=_PRODUCER)


def _schema(snapshot: Snapshot, table: str) -> Any:
    fields = []
    for name, dtype in columns_of(table, snapshot.settings).items():
        about = None
        if table in ("raw", "refined") and (channel := snapshot.settings.channels.get(name)):
            about = (channel.desc or name) + (f" [{channel.unit}]" if channel.unit and table == "refined" else "")
        if not name.startswith("_"):
            fields.append(facets.schema_dataset.SchemaDatasetFacetFields(name, dtype.base_type().__name__, about))
    return facets.schema_dataset.SchemaDatasetFacet(fields, producer=_PRODUCER)


def _name(snapshot: Snapshot, table: str) -> tuple[str, str]:
    return _identity(snapshot.store.uri(f"{zone_of(table)}/{snapshot.dataset_id}/{table}"))


def _identity(location: str) -> tuple[str, str]:
    """The namespace and name that OpenLineage gives a file or an S3 key."""
    if location.startswith("s3://"):
        return f"s3://{urlsplit(location).netloc}", location.split("/", 3)[-1]
    return "file", location
