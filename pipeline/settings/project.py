"""Reading the settings file, with errors that name the line."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, Field, ValidationError

from ..model.errors import SettingsError
from . import lending
from .dataset import DatasetSettings
from .fields import Name, Section, Size
from .retention import ObjectAcl

FILE_NAME = "sensorlake.yaml"
DEFAULT_BUDGET = 2 * 2**30

Place = tuple[str | int, ...]
Problem = tuple[Place, ValidationError | str]
_Model = TypeVar("_Model", bound=BaseModel)


class ProjectSettings(Section):
    """Everything in `sensorlake.yaml`."""

    project: Name = Field(description="Names the project's folders in the lake.")
    lake: str = Field("lake", description="A folder, or s3://bucket/prefix.")
    acl: ObjectAcl | None = Field(None, description="A canned ACL for every object that is written to S3.")
    memory_budget: Size = Field(DEFAULT_BUDGET, description="Sizes every batch.")
    datasets: dict[Name, DatasetSettings] = Field(min_length=1, description="One entry per sensor family.")


def load(path: Path, vet: Callable[[DatasetSettings], Iterable[Problem]]) -> ProjectSettings:
    """Reads the settings. `vet` finds the problems that only higher layers can see."""
    if not path.is_file():
        raise SettingsError(
            f"{path}: no such file. Name the project's folder with -C DIR, "
            "or start one with `sensorlake init DIR --from FILE...`."
        )
    document = Document(path)
    settings = document.parse(ProjectSettings)
    document.refuse(lending.problems(settings.datasets))
    given = {str(name): content for name, content in document.content["datasets"].items()}
    for name in lending.in_lending_order(settings.datasets):
        if settings.datasets[name].lenders:
            described = lending.described(given[name], settings.datasets[name], settings.datasets)
            settings.datasets[name] = DatasetSettings.model_validate(described)
    document.refuse(
        (("datasets", name, *place), problem)
        for name, dataset in settings.datasets.items()
        for place, problem in vet(dataset)
    )
    return settings


class _Loader(yaml.SafeLoader):
    """YAML without the readings that surprise: `no` stays a word, and `10:30` doesn't become 630."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"(?i)yes|no|on|off|[-+]?\d+(:\d+)+|[-+]?0\d+", value):
            return self.DEFAULT_SCALAR_TAG
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if tag.endswith(":timestamp"):
            try:
                self.construct_yaml_timestamp(yaml.ScalarNode(tag, value))
            except ValueError:
                return self.DEFAULT_SCALAR_TAG  # Its setting refuses it, and can name the line.
        return tag


def content_of(text: str) -> Any:
    return yaml.load(text, _Loader)


class Document:
    """A YAML file that knows on which line each key stands."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Place, int] = {(): 1}
        try:
            text = path.read_text(encoding="utf-8-sig")
            self._index(root := yaml.compose(text, _Loader), ())
            self.content: Any = root and _Loader("").construct_document(root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise SettingsError(
                f"{path}, line {line}: this is not YAML: {error.problem}. "
                "Check the indentation, and quote values that hold `:`, `*`, `%` or `{`."
            ) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise SettingsError(f"{path}, line {line}: this is not UTF-8. Save the file in that encoding.") from None
        except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
            raise SettingsError(f"{path}: can't be read: {error}. It must be YAML, saved as UTF-8.") from None

    def parse(self, model: type[_Model]) -> _Model:
        try:
            return model.model_validate(self.content)
        except ValidationError as error:
            raise SettingsError("\n".join(self._describe((), error))) from None

    def refuse(self, problems: Iterable[Problem]) -> None:
        if lines := [line for place, problem in problems for line in self._describe(place, problem)]:
            raise SettingsError("\n".join(lines))

    def _index(self, node: yaml.Node | None, place: Place) -> None:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                inner = (*place, str(key.value))
                if inner in self._lines:
                    raise SettingsError(
                        f"{self.path}, line {key.start_mark.line + 1}: `{key.value}` is given twice, "
                        f"first on line {self._lines[inner]}. Remove or rename one."
                    )
                self._lines[inner] = key.start_mark.line + 1
                self._index(value, inner)
        elif isinstance(node, yaml.SequenceNode):
            for position, item in enumerate(node.value):
                self._lines[*place, position] = item.start_mark.line + 1
                self._index(item, (*place, position))

    def _describe(self, place: Place, problem: ValidationError | str) -> list[str]:
        if isinstance(problem, str):
            return [self._at(place, problem)]
        lines, errors = [], problem.errors()
        for error in errors:
            inner, message = (*place, *error["loc"]), error["msg"].removeprefix("Value error, ")
            if error["type"] == "too_short" and len(errors) > 1:
                continue  # The list is short only because its items were refused.
            if error["type"] == "unknown_key":
                inner = (*inner, error["ctx"]["key"])
            elif error["type"] == "missing":
                message = f"`{inner[-1]}` is required. Add it."
            elif error["type"] in {"model_type", "dict_type"}:
                message = f"expected keys and values, not `{error['input']}`."
            elif error["type"] != "value_error":
                message = f"{message.replace('Input', 'this').replace('valid tuple', 'list')}, not `{error['input']}`."
            lines.append(self._at(inner, message))
        return lines

    def _at(self, place: Place, message: str) -> str:
        known = next(place[:size] for size in range(len(place), -1, -1) if place[:size] in self._lines)
        where = ".".join(map(str, known))
        return f"{self.path}, line {self._lines[known]}: {f'{where}: ' if where else ''}{message}"
