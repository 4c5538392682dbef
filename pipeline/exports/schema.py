"""The JSON Schema of `sensorlake.yaml`, for editors. It is made from the models that read the file."""

from datetime import timedelta
from inspect import get_annotations, ismethod
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from ..checks import CHECKS
from ..model.time import spell_duration
from ..settings import ProjectSettings

_SHARED_OPTIONS = {
    "check": {"type": "string", "description": "The kind of check, if its name doesn't say, or `module:attribute`."},
    "overrides": {"description": "Other limits for some devices (`sid`) or times (`from`, `to`)."},
}


def settings_schema() -> dict[str, Any]:
    """It catches unknown keys and wrong types. What needs more than one value to judge is left to the loader."""
    models: list[type[BaseModel]] = [ProjectSettings, *CHECKS.values()]
    _, found = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)
    parts = found["$defs"]
    for check in CHECKS.values():
        # A check may also be written as one word or its main option alone, and an override may bring what it lacks.
        part = {key: value for key, value in parts[check.__name__].items() if key not in ("type", "required")}
        parts[check.__name__] = part | {"properties": part["properties"] | _SHARED_OPTIONS}
    parts["Channel"]["properties"]["checks"] |= {
        "type": ["object", "null"],
        "properties": {name: {"$ref": f"#/$defs/{check.__name__}"} for name, check in CHECKS.items()},
        "patternProperties": {":": {}},
        "additionalProperties": {"type": ["object", "string"], "required": ["check"]},
    }
    project = parts.pop(ProjectSettings.__name__)
    return {"$schema": _AsWritten.schema_dialect, **project, "title": "sensorlake.yaml", "$defs": parts}


class _AsWritten(GenerateJsonSchema):
    """Describes values as people write them, rather than as the models hold them."""

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        inner = self.generate_inner(schema["schema"])
        if ismethod(schema["function"]["function"]) or not (types := _types(inner)):
            return inner
        # Such a field takes a shorthand too, such as one item for a list, and that is always of another type.
        return {"anyOf": [inner, {"not": {"type": sorted(types)}}]}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        """A model's own keys come before those that it inherits."""
        described, model = super().model_schema(schema), schema["cls"]
        names = [name for each in model.__mro__ for name in get_annotations(each) if name in model.model_fields]
        keys = [model.model_fields[name].alias or name for name in names]
        return described | {
            "properties": {key: described["properties"][key] for key in keys if key in described["properties"]}
        }

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string"}

    def encode_default(self, dft: Any) -> Any:
        return spell_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def _types(schema: JsonSchemaValue) -> set[str]:
    if "anyOf" in schema:
        return {kind for each in schema["anyOf"] for kind in _types(each)}
    kinds = schema.get("type", "object" if "$ref" in schema else [])
    return {kinds} if isinstance(kinds, str) else set(kinds)
