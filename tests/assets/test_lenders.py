"""A dataset that borrows from another, under Dagster and in the exported lineage."""

import dagster as dg

from sensorlake.assets import build_definitions
from sensorlake.resources import ClockResource, LakeResource
from streams import AIR, Stream, heads


def test_the_borrower_lies_downstream_and_is_recomputed_when_its_lender_has_changed(tmp_path):
    site = Stream(tmp_path).air(AIR[:3])
    site.lake.run()
    site.air(AIR[3:]).lake.run("baro")
    definitions = build_definitions(site.folder)
    parents = definitions.resolve_asset_graph().get(dg.AssetKey(["weather", "lake_refined"])).parent_keys
    assert dg.AssetKey(["baro", "lake_refined"]) in parents

    resources = {"lake": LakeResource(directory=str(site.folder), clock=ClockResource(fixed=site.now.isoformat()))}
    with (
        dg.instance_for_test() as instance,
        dg.build_sensor_context(instance=instance, resources=resources, definitions=definitions) as context,
    ):
        (request,) = definitions.resolve_sensor_def("late_backlog").evaluate_tick(context).run_requests
        job = definitions.resolve_job_def(request.job_name)
        assert job.execute_in_process(instance=instance, resources=resources, tags=request.tags).success
    assert site.rows("refined", "head") == heads()

    site.lake.export("weather", "refined", format="openlineage", output=site.folder / "events.jsonl")
    assert "lake_refined/test/baro/refined" in (site.folder / "events.jsonl").read_text()
