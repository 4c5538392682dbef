"""Reference datasets as assets."""

import dagster as dg
from pydantic import Field

from sensorlake.api import Lake
from sensorlake.registry import declaration
from sensorlake.registry.climatology import references_of
from sensorlake.resources import LakeResource

from .group import RUN_TAGS, Group

_GROUP = "reference"


class Publication(dg.Config):
    """Which scale to publish, and whether to fetch it again."""

    scale: str | None = Field(None, description="tiny, small or medium; default: DATASET_SCALE, else small.")
    refresh: bool = Field(False, description="Fetch it again, though it is there. The locks still hold.")


def definitions(lake: Lake) -> dg.Definitions:
    path = lake.directory / declaration.FILE_NAME
    if not path.is_file():
        return dg.Definitions()
    assets = [_asset(name, reference) for name, reference in declaration.load(path).datasets.items()]
    job = dg.define_asset_job("publish_reference_datasets", dg.AssetSelection.assets(*assets), tags=RUN_TAGS)
    return dg.Definitions(assets=assets, jobs=[job])


def upstream_of(group: Group) -> list[dg.AssetKey]:
    """The reference datasets that a sensor dataset reads."""
    return [_key(name) for name in references_of(group.settings)]


def _key(name: str) -> dg.AssetKey:
    return dg.AssetKey([_GROUP, name.replace("-", "_")])


def _asset(name: str, reference: declaration.Reference) -> dg.AssetsDefinition:
    @dg.asset(
        key=_key(name),
        group_name=_GROUP,
        kinds={"python"},
        description=reference.description or f"A locked reference dataset from {reference.provenance.publisher}.",
        metadata=reference.provenance.model_dump(exclude_none=True),
    )
    def published(config: Publication, lake: LakeResource) -> dg.MaterializeResult[None]:
        result = lake.open().registry.publish(name, config.scale, refresh=config.refresh)
        facts = {key: result[key] for key in ("scale", "action", "manifest", "objects")}
        size = sum(each["size_bytes"] for each in result["objects"])
        return dg.MaterializeResult(
            metadata=facts | {"dagster/uri": result["manifest_uri"], "size_bytes": size},
            data_version=dg.DataVersion(result["manifest"]),
        )

    return published
