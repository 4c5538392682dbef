"""Checking a manifest that another program wrote."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from ..model import manifests
from ..model.errors import UnreadableError, UsageError, attempt, nearest
from ..model.manifests import ChunkManifest, Manifest, ObjectManifest
from ..model.units import certain_conversion, is_known
from ..model.version import FORMAT_VERSION

Document = Mapping[str, Any] | str | bytes | Path
# What `lenient` takes a missing field for, if not for `None`.
_DEFAULTS: dict[str, Any] = {"sids": [], "idemp_keys": [], "parents": [], "n_missing": 0, "schema_version": "1.0.0"}
_DEFAULTS |= {name: {} for name in ("units", "ref_cond", "encoding", "conventions", "columns")}


def import_manifest(
    manifest: Document,
    mode: Literal["strict", "lenient"] = "strict",
    *,
    schema_id: str | None = None,
    schema_version: str | None = None,
    units: Mapping[str, str] | None = None,
    like: Document | None = None,
) -> dict[str, Any]:
    """A chunk's or an object's manifest (a dict, JSON or a path), checked against what the caller expects.

    `like` is another manifest, perhaps a dataset's, whose schema id, version, units and conventions are expected.
    Another schema, another major version, a unit of another kind and other conventions are always errors. `strict`
    refuses a missing field, a newer version and any other unit too; `lenient` fills in defaults, and warns.
    """
    if mode not in ("strict", "lenient"):
        raise UsageError(f"There is no mode `{mode}`. {nearest(mode, ('strict', 'lenient'))}")
    found, model = _complete(loaded(manifest), is_strict=mode == "strict"), loaded(like) if like else {}
    dataset_units = {name: each["unit"] for name, each in model.get("channels", {}).items() if each["unit"]}
    expected_units = units or model.get("units") or ({} if found.get("table") == "psd" else dataset_units)
    for problem, is_fatal in (
        *_schema_problems(found, schema_id or model.get("schema_id"), schema_version or model.get("schema_version")),
        *_unit_problems(found["units"], expected_units),
        *_convention_problems(found["conventions"], model.get("conventions", {})),
    ):
        if is_fatal or mode == "strict":
            raise UnreadableError(f"The manifest {problem}." + ("" if is_fatal else " `lenient` lets that pass."))
        warnings.warn(f"The manifest {problem}.", stacklevel=2)
    return found


def loaded(document: Document) -> dict[str, Any]:
    if isinstance(document, Mapping):
        return dict(document)
    is_path = isinstance(document, Path) or (isinstance(document, str) and not document.lstrip().startswith("{"))
    place = str(document) if is_path else "The manifest"
    try:
        content = json.loads(Path(place).read_bytes() if is_path else document)  # type: ignore[arg-type]
    except OSError as error:
        raise UsageError(f"{place} can't be opened: {error.strerror}. Give a manifest, or its path.") from None
    except (TypeError, ValueError) as error:
        raise UnreadableError(f"{place} is no JSON ({error}). Copy it again.") from None
    if not isinstance(content, dict):
        raise UnreadableError(f"{place} is no JSON object. Give the manifest of a chunk or an object.")
    return content


def _complete(given: dict[str, Any], *, is_strict: bool) -> dict[str, Any]:
    """The fields, with those that this version doesn't know. One of a wrong type is an error in either mode."""
    model: type[Manifest] = ObjectManifest if "zone" in given else ChunkManifest
    if isinstance(version := given.get("format_version"), int) and version > FORMAT_VERSION:
        raise UnreadableError(f"The manifest has format {version}, newer than {FORMAT_VERSION}. Upgrade sensorlake.")
    missing = [name for name, field in model.model_fields.items() if field.is_required() and name not in given]
    if missing and is_strict:
        raise UnreadableError(f"The manifest lacks {', '.join(missing)}. `lenient` fills in defaults.")
    try:
        model.model_validate(given)
    except ValidationError as error:
        if wrong := manifests.faults(error, but="missing"):
            raise UnreadableError(f"The manifest is malformed: {wrong}. Export it again.") from None
    optional = {name: field.default for name, field in model.model_fields.items() if not field.is_required()}
    return deepcopy(optional | {name: _DEFAULTS.get(name) for name in missing} | given)


def _schema_problems(found: dict[str, Any], schema_id: str | None, version: str | None) -> Iterator[tuple[str, bool]]:
    if found["schema_id"] == "":
        yield "has an empty schema id", False
    if schema_id and found["schema_id"] != schema_id:
        yield f"has the schema id {found['schema_id']}, and not {schema_id}", found["schema_id"] is not None
    if not (own := _numbers(found["schema_version"])):
        yield f"has the schema version `{found['schema_version']}`, which is not major.minor.patch", True
    elif version and not _numbers(version):
        raise UsageError(f"`{version}` is no schema version. Write it like 1.0.0.")
    elif version and own[0] != _numbers(version)[0]:
        yield f"has the schema version {found['schema_version']}, which can't be read as {version}", True
    elif version and own[1] > _numbers(version)[1]:
        yield f"has the schema version {found['schema_version']}, which has more than {version}", False


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")] if re.fullmatch(r"\d+\.\d+\.\d+", version) else []


def _unit_problems(found: Mapping[str, str], expected: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    for name, unit in found.items():
        # A raw object lists each unit that its files stated.
        if not all(map(is_known, unit.split(" | "))) and expected.get(name) != unit:
            yield f"gives `{name}` the unit `{unit}`, which sensorlake doesn't know", False
    for name, unit in expected.items():
        if name not in found:
            yield f"has no unit for `{name}`", False
        elif not manifests.units_agree(found[name], unit):
            is_other_kind = not attempt(certain_conversion, found[name], unit)
            yield f"gives `{name}` the unit `{found[name]}`, and not `{unit}`", is_other_kind


def _convention_problems(found: Mapping[str, Any], expected: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    for channel in sorted(found.keys() & expected.keys()):
        for aspect in ("sided", "scaling", "units"):
            one, other = found[channel].get(aspect), expected[channel].get(aspect)
            if one and other and one != other:
                yield f"would mix conventions: for `{channel}`, its `{aspect}` is {one}, and not {other}", True
