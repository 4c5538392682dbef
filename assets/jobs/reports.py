"""The daily report, and the schedule that keeps Delta views current."""

import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dagster as dg

from sensorlake.api.project import project_of
from sensorlake.exports.delta import views_of
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from ..group import RUN_TAGS, Group

# In UTC. Both come after the hourly run, and the report is there when Europe's working day begins.
_REPORT_CRON, _DELTA_CRON = "30 5 * * *", "15 * * * *"
_ON: dict[str, Any] = {"execution_timezone": "UTC", "default_status": dg.DefaultScheduleStatus.RUNNING}


def definitions(group: Group) -> dg.Definitions:
    return dg.Definitions.merge(_report(group), _delta(group))


def _report(group: Group) -> dg.Definitions:
    @dg.asset(key=group.key("report"), group_name=group.name, deps=[group.key("lake_feature")], kinds={"plotly"})
    def report(lake: LakeResource) -> dg.MaterializeResult[None]:
        """The network report of the last 31 days, as one HTML file in the lake. Each replaces the one before."""
        project = lake.open()
        dataset = project_of(project).dataset(group.dataset)
        with tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch:
            page = project.report(group.dataset, Path(scratch, "report.html")).read_bytes()
        key = f"reports/{dataset.project}/{dataset.name}/report.html"
        dataset.store.replace(key, page)
        path = dg.MetadataValue.path(dataset.store.uri(key))
        return dg.MaterializeResult(metadata={"path": path, "size_bytes": len(page)})

    job = dg.define_asset_job(group.named("write_report"), [report], description="Writes the report.", tags=RUN_TAGS)

    @dg.schedule(name=group.named("daily_report"), job=job, cron_schedule=_REPORT_CRON, **_ON)
    def daily() -> dg.RunRequest | dg.SkipReason:
        """Writes the report each morning."""
        if find_spec("plotly") is None:
            return dg.SkipReason('The report needs an extra. In the sensorlake checkout, run: pip install ".[plot]"')
        return dg.RunRequest()

    return dg.Definitions(assets=[report], jobs=[job], schedules=[daily])


def _delta(group: Group) -> dg.Definitions:
    @dg.op(name=group.named("refresh_delta_views"))
    def refresh(context: dg.OpExecutionContext, lake: LakeResource) -> None:
        for view in views_of(opened(lake).dataset(group.dataset).head()):
            context.log.info("%s %s.", view.uri, "is refreshed" if view.refresh() else "was current")

    @dg.job(name=group.named("delta"), tags=RUN_TAGS)
    def delta() -> None:
        """Brings the Delta views that `sensorlake export --format delta` has made up to date."""
        refresh()

    @dg.schedule(name=group.named("delta_views"), job=delta, cron_schedule=_DELTA_CRON, **_ON)
    def hourly(lake: LakeResource) -> dg.RunRequest | dg.SkipReason:
        """Refreshes the Delta views each hour, if there are any."""
        if not views_of(opened(lake).dataset(group.dataset).head()):
            return dg.SkipReason(f"There is no view yet: sensorlake export {group.dataset} refined --format delta")
        return dg.RunRequest()

    return dg.Definitions(jobs=[delta], schedules=[hourly])
