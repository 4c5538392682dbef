"""A dataset that borrows from another, under Dagster and in the exported lineage."""

import dagster as dg

from deployments import Deployment
from streams import AIR, Stream, heads


def test_the_borrower_lies_downstream_and_is_recomputed_when_its_lender_has_changed(tmp_path):
    site = Stream(tmp_path).air(AIR[:3])
    site.baro["end"] = "2026-03-01T05:00Z"
    site.configure(end="2026-03-02T00:00Z")
    site.lake.run()
    site.air(AIR[3:]).lake.run("baro")
    project = Deployment(site, dg.DagsterInstance.ephemeral())
    parents = project.definitions.resolve_asset_graph().get(dg.AssetKey(["weather", "lake_refined"])).parent_keys
    assert dg.AssetKey(["baro", "lake_refined"]) in parents

    assert project.follow("late_backlog") == [("weather_hours", True)]
    assert site.rows("refined", "head") == heads()

    site.lake.export("weather", "refined", format="openlineage", output=site.folder / "events.jsonl")
    assert "lake_refined/test/baro/refined" in (site.folder / "events.jsonl").read_text()
