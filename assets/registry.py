"""Reference datasets as assets."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from sensorlake.registry import declaration
from sensorlake.registry.climatology import references_of
from sensorlake.resources import LakeResource

from .group import RUN_TAGS, Group
from .names import distinct

References = dict[str, declaration.Reference]
_GROUP = "reference"


class Publication(dg.Config):
    """Which scale to publish, and whether to fetch it again."""

    scale: str | None = Field(None, description="tiny, small or medium; default: DATASET_SCALE, else small.")
    refresh: bool = Field(False, description="Fetch it again, though it is there. The locks still hold.")


def declared_in(directory: Path) -> References:
    path = directory / declaration.FILE_NAME
    return declaration.load(path).datasets if path.is_file() else {}


def definitions(declared: References) -> dg.Definitions:
    if not declared:
        return dg.Definitions()
    assets = [_asset(name, key, declared[name]) for name, key in _keys(declared).items()]
    job = dg.define_asset_job("publish_reference_datasets", dg.AssetSelection.assets(*assets), tags=RUN_TAGS)
    return dg.Definitions(assets=assets, jobs=[job])


def upstream_of(group: Group, declared: References) -> list[dg.AssetKey]:
    """The reference datasets that a sensor dataset reads."""
    return [key for name, key in _keys(declared).items() if name in references_of(group.settings)]


def _keys(declared: References) -> dict[str, dg.AssetKey]:
    names = distinct({name: name for name in declared})
    return {name: dg.AssetKey([_GROUP, allowed]) for name, allowed in names.items()}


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
