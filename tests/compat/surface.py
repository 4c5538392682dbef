"""What users' programs may rely on, as words under names. `surface.txt` has all that has been released.

After adding to the public surface, run `make surface`. It adds lines to that file, and changes none.
"""

import dataclasses
import inspect
import tempfile
import typing
from pathlib import Path

import typer.main

import results
import sensorlake
import sensorlake.assets
import sensorlake.resources
from sensorlake.cli import app
from sensorlake.exports.schema import settings_schema
from sensorlake.query.catalog import TABLES
from sensorlake.registry.declaration import Declaration
from sensorlake.registry.routes import resolver
from sensorlake.server.app import PREFIX, create_app
from sites import Site

FILE = Path(__file__).with_suffix(".txt")
PARTS = ("edge", "files", "assets", "resources")


def released():
    """A name has a further line for each time that it gained words."""
    found = {}
    for name, _, words in (line.partition(":") for line in FILE.read_text().splitlines()):
        found.setdefault(name, []).extend(words.split())
    return found


def additions(old, new):
    """The lines that are yet to be recorded."""
    for name, words in new.items():
        if (more := [word for word in words if word not in old.get(name, ())]) or name not in old:
            yield " ".join([f"{name}:", *more])


def current():
    """A word that ends in `!` is one that must be given."""
    return dict(
        [
            *_module("sensorlake", sensorlake),
            *(entry for part in PARTS for entry in _module(f"sensorlake.{part}", getattr(sensorlake, part))),
            *_command("$ sensorlake", typer.main.get_command(app)),
            *_keys("sensorlake.yaml", settings_schema()),
            *_keys("registry.yaml", Declaration.model_json_schema()),
            *_tables(),
            *((f"route {route.path}", sorted(route.methods)) for route in resolver(None).routes),
            *_http(),
            *results.shapes().items(),
        ]
    )


def breaks(old, new):
    """What a program written against `old` would stumble over."""
    for name, words in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        yield from (f"{name} lost {word}" for word in words if not {word, word.rstrip("!")} & {*new[name]})
        needed = (word for word in new[name] if word.endswith("!"))
        yield from (f"{name} now needs {word}" for word in needed if word not in words or word[:-1] in words)


def _module(path, module):
    yield path, sorted(module.__all__)
    for name in module.__all__:
        value = getattr(module, name)
        if callable(value) and not (module is sensorlake and name in sensorlake.edge.__all__):
            yield from _callable(f"{path}.{name}", value)


def _callable(name, value):
    if inspect.isclass(value):
        own = [each for each in value.__mro__ if _is_ours(each)]
        members = sorted({member for each in own for member in _members(each)})
        yield name, members
        if any("__init__" in vars(each) for each in own) and not dataclasses.is_dataclass(value):
            yield from _callable(f"{name}.__init__", value.__init__)
        for member in members:
            if inspect.isroutine(function := getattr(value, member, None)) and _is_ours(function):
                yield from _callable(f"{name}.{member}", function)
        return
    parameters = [each for each in inspect.signature(value).parameters.values() if each.name != "self"]
    yield f"{name}()", [_parameter(at, each) for at, each in enumerate(parameters) if not each.name.startswith("_")]
    if results := _results(inspect.signature(value).return_annotation):
        yield f"{name}() gives", sorted(results)


def _parameter(position, parameter):
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return f"*{parameter.name}"
    place = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{position}="
    return f"{place}{parameter.name}{'!' * (parameter.default is parameter.empty)}"


def _results(annotation):
    """The fields of what is returned, also where it comes in a list or a dictionary."""
    if inspect.isclass(annotation) and _is_ours(annotation) and annotation is not sensorlake.Lake:
        return {member for each in annotation.__mro__ if _is_ours(each) for member in _members(each)}
    return {member for each in typing.get_args(annotation) for member in _results(each)}


def _members(kind):
    names = (*vars(kind), *vars(kind).get("__annotations__", ()))
    return [name for name in names if not name.startswith(("_", "model_"))]


def _is_ours(value):
    return value.__module__.startswith("sensorlake")


def _command(name, command):
    given = [each for each in command.params if not each.hidden]
    arguments = [each for each in given if each.param_type_name == "argument"]
    words = [f"{at}={each.name}{'!' * each.required}" for at, each in enumerate(arguments)]
    words += [flag + "!" * each.required for each in given if each not in arguments for flag in each.opts]
    yield name, words
    for word, inner in sorted(getattr(command, "commands", {}).items()):
        if not inner.hidden:
            yield from _command(f"{name} {word}", inner)


def _keys(path, part, definitions=None):
    definitions = definitions or part["$defs"]
    if "$ref" in part:
        part = definitions[part["$ref"].rpartition("/")[2]]
    if "properties" in part:
        yield path, [key + "!" * (key in part.get("required", ())) for key in part["properties"]]
    if "enum" in part:
        yield f"{path} is", [str(choice).replace(" ", "_") for choice in part["enum"]]
    inner = [(f"{path} {key}", field) for key, field in part.get("properties", {}).items()]
    inner += [(path, each) for each in part.get("anyOf", ())]
    inner += [(f"{path} *", part[key]) for key in ("items", "additionalProperties") if isinstance(part.get(key), dict)]
    for place, each in inner:
        yield from _keys(place, each, definitions)


def _http():
    with tempfile.TemporaryDirectory() as folder:
        described = create_app(Site(folder).folder).openapi()
    definitions = described["components"]["schemas"]
    for path, methods in described["paths"].items():
        for method, route in methods.items() if path.startswith(PREFIX) else ():
            name, asked = f"{method.upper()} {path}", [p for p in route.get("parameters", ()) if p["in"] == "query"]
            yield name, sorted(each["name"] + "!" * each["required"] for each in asked)
            for each in asked:
                yield from _keys(f"{name} {each['name']}", each["schema"], definitions)
            for word, part in (("takes", route.get("requestBody")), ("gives", route["responses"]["200"])):
                schema = part["content"]["application/json"].get("schema", {}) if part else {}
                for place, keys in _keys(f"{name} {word}", schema, definitions):
                    yield place, [key.rstrip("!") for key in keys] if word == "gives" else keys


def _tables():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        return [(f"table {name}", site.query(name).columns) for name in TABLES]


if __name__ == "__main__":
    known, now = released(), current()
    if found := list(breaks(known, now)):
        raise SystemExit("\n".join(found))
    with FILE.open("a") as record:
        record.writelines(f"{line}\n" for line in additions(known, now))
