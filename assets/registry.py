"""Reference datasets as assets."""

import dagster as dg
from pydantic import Field

from sensorlake.api import Lake
from sensorlake.registry import declaration
from sensorlake.registry.climatology import references_of
from sensorlake.resources import LakeResource

from .group import RUN_TAGS, Group
from .names import distinct

_GROUP = "reference"


class Publication(dg.Config):
    """Which scale to publish, and whether to fetch it again."""

    scale: str | None = Field(None, description="tiny, small or medium; default: DATASET_SCALE, else small.")
    refresh: bool = Field(False, description="Fetch it again, though it is there. The locks still hold.")


def definitions(lake: Lake) -> dg.Definitions:
    if not (declared := _declared(lake)):
        return dg.Definitions()
    assets = [_asset(name, key, declared[name]) for name, key in keys(lake).items()]
    job = dg.define_asset_job("publish_reference_datasets", dg.AssetSelection.assets(*assets), tags=RUN_TAGS)
    return dg.Definitions(assets=assets, jobs=[job])


def keys(lake: Lake) -> dict[str, dg.AssetKey]:
    """By the name of each reference dataset."""
    names = distinct({name: name for name in _declared(lake)})
    return {name: dg.AssetKey([_GROUP, allowed]) for name, allowed in names.items()}


def upstream_of(group: Group, references: dict[str, dg.AssetKey]) -> list[dg.AssetKey]:
    """The reference datasets that a sensor dataset reads."""
    return [references[name] for name in references_of(group.settings) if name in references]


def _declared(lake: Lake) -> dict[str, declaration.Reference]:
    path = lake.directory / declaration.FILE_NAME
    return declaration.load(path).datasets if path.is_file() else {}


def _asset(name: str, key: dg.AssetKey, reference: declaration.Reference) -> dg.AssetsDefinition:
    @dg.asset(
        key=key,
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
