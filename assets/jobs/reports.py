"""The daily report, and the schedule that keeps Delta views current."""

import tempfile
from pathlib import Path

import dagster as dg

from sensorlake.exports.delta import views_of
from sensorlake.ledger.dataset import Dataset
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from ..group import RUN_TAGS, Group
from ..metadata.evaluations import newest
from ..steps import step
from ..ticks import Answers, Tick, schedule, sensor, tick
from ..work import backlog

# In UTC. Both come after the hourly run, and the report is there when Europe's working day begins.
_REPORT_CRON, _DELTA_CRON = "30 5 * * *", "15 * * * *"


def definitions(group: Group) -> dg.Definitions:
    return dg.Definitions.merge(_report(group), _delta(group))


def _report(group: Group) -> dg.Definitions:
    @dg.asset(key=group.key("report"), group_name=group.name, deps=[group.key("lake_feature")], kinds={"plotly"})
    def report(lake: LakeResource) -> dg.MaterializeResult[None]:
        """The network report of the last 31 days, as one HTML file in the lake. Each replaces the one before."""
        with step(group, lake, "report") as dataset, tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch:
            page = lake.open().report(group.dataset, Path(scratch, "report.html")).read_bytes()
            key = f"reports/{dataset.project}/{dataset.name}/report.html"
            dataset.store.replace(key, page)
        path = dg.MetadataValue.path(dataset.store.uri(key))
        return dg.MaterializeResult(metadata={"path": path, "size_bytes": len(page)})

    job = dg.define_asset_job(group.named("write_report"), [report], description="Writes the report.", tags=RUN_TAGS)

    @schedule(name=group.named("daily_report"), job=job, cron_schedule=_REPORT_CRON)
    def daily() -> dg.RunRequest:
        """Writes the report each morning."""
        return dg.RunRequest()

    @sensor(name=group.named("first_report"), job=job)
    def first(context: dg.SensorEvaluationContext, lake: LakeResource) -> Tick:
        """Writes the first report once there is something to report, so that it isn't missing until the morning."""

        def look(group: Group, dataset: Dataset) -> Answers:
            if newest(context.instance, report.key):
                return ["The schedule writes the reports from now on."]
            return [dg.RunRequest("first")] if dataset.head().closed and not backlog(group, dataset) else []

        return tick([group], lake, look)

    return dg.Definitions(assets=[report], jobs=[job], schedules=[daily], sensors=[first])


def _delta(group: Group) -> dg.Definitions:
    @dg.op(name=group.named("refresh_delta_views"))
    def refresh(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        for view in views_of(opened(lake).dataset(group.dataset).head()):
            context.log.info("%s %s.", view.uri, "is refreshed" if view.refresh() else "was current")

    @dg.job(name=group.named("delta"), tags=RUN_TAGS)
    def delta() -> None:
        """Brings the Delta views that `sensorlake export --format delta` has made up to date."""
        refresh()

    @schedule(name=group.named("delta_views"), job=delta, cron_schedule=_DELTA_CRON)
    def hourly(lake: LakeResource) -> Tick:
        """Refreshes the Delta views each hour, if there are any."""
        none = f"There is no view yet: sensorlake export {group.dataset} refined --format delta"
        return tick([group], lake, lambda _, dataset: [dg.RunRequest() if views_of(dataset.head()) else none])

    return dg.Definitions(jobs=[delta], schedules=[hourly])
