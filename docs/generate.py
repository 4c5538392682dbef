"""Writes reference.md and sensorlake.schema.json from the code. Run it after changing a setting, command or table:

.venv/bin/python docs/generate.py
"""

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer.main

import sensorlake
from sensorlake.checks import CHECKS
from sensorlake.cli import app
from sensorlake.exports.schema import settings_schema
from sensorlake.query.catalog import TABLES

INTRODUCTION = """\
# Reference

<!-- Made from the code by docs/generate.py. Change the code, then run that. -->

[Settings](#settings) · [Checks](#checks) · [Commands](#commands) · [Tables](#tables)

## Settings

`sensorlake.yaml` refuses unknown keys. Paths are relative to it, durations read `20ms`, `30s`, `5m`, `2h` or `7d`, and
credentials never go in it. For completion and checking in an editor, run `sensorlake schema > sensorlake.schema.json`
([this one](sensorlake.schema.json)), and begin the settings with:

    # yaml-language-server: $schema=sensorlake.schema.json
"""
ABOUT_CHECKS = """\
## Checks

These go under a channel's `checks`. [Checks](reference/checks.md) says what each one flags.
"""
ABOUT_COMMANDS = """\
## Commands

`sensorlake [-C DIR] [-v] COMMAND`. Results go to standard output; progress and warnings go to standard error. The exit
status is 0 for done, 1 for failed, 2 for wrong usage or settings, and 3 for done with a file quarantined.
`-v` tells what is read, committed and retried; in Python, the logger `sensorlake` does, at the level INFO.
`SENSORLAKE_NOW`, an ISO time, sets the clock. `sensorlake --install-completion` sets up completion for your shell.

These options mean the same in several commands:
"""
ABOUT_TABLES = """\
## Tables

`query` and `export` read these. Times print as ISO 8601 with `Z`, and `window` is the start of the hour or day. `temp`
stands for each channel, and `range` for each of its checks.
"""
ROWS = {
    "raw": "device and time, with the numbers as sent",
    "versions": "stored line, superseded and held ones too",
    "refined": "reading, calibrated and converted, with its verdicts",
    "hourly": "device, hour and channel",
    "daily": "device, local day and channel",
    "network_hourly": "hour and channel, over the devices' means",
    "network_daily": "local day and channel, over the devices' means",
    "drift": "device, day and channel that asks for `drift`",
    "psd": "device, hour, channel and frequency",
    "bands": "device, hour, channel and band of its spectrum",
    "clocks": "device and hour, with the jitter and skew of its clock",
    "windows": "closed hour, with its counts then and now",
    "gaps": "unbroken absence of an expected device",
    "amendments": "delivery and closed hour that it changed",
    "deliveries": "batch of new bytes of a file",
    "rejected": "line that could not be used",
    "unreadable": "cell that could not be read",
    "device_states": "interval of a device's history",
    "device_events": "recorded change of a device, voided ones too",
    "reviews": "verdict of a person",
    "stale": "period that the next run recomputes",
    "objects": "live file of the lake",
    "commits": "commit of the ledger",
    "lag": "device, with the age of its newest reading",
    "repairs": "thing that a repair has mended, or found lost",
    "overflow": "file that came while staging was full",
}
EXAMPLE = """
project: example
datasets:
  weather:
    start: 2026-01-01T00:00:00Z
    cadence: 5m
    sources: [{path: inbox/*}]
    channels: {temp: {unit: degC, checks: {range: {fail: [-40, 50]}}}}
"""
SHARED_BY = 3


def files():
    """The text of each generated file, by name."""
    schema = settings_schema()
    parts = [INTRODUCTION, *settings(schema), ABOUT_CHECKS, checks(schema), ABOUT_COMMANDS, *commands()]
    parts += [ABOUT_TABLES, tables()]
    return {"reference.md": "\n".join(parts), "sensorlake.schema.json": json.dumps(schema, indent=1) + "\n"}


def settings(schema):
    """A table for each mapping, named by the way to it."""
    waiting, seen = [("", schema)], set()
    while waiting:
        path, part = waiting.pop(0)
        rows, inner = [], []
        for key, field in part["properties"].items():
            default = "required" if key in part.get("required", ()) else _default(field)
            rows.append((f"`{key}`", default, _meaning(field)))
            for step, name in _references(field) if key != "checks" else ():
                if name not in seen:
                    seen.add(name)
                    inner.append((f"{path}.{key}{step}".lstrip("."), schema["$defs"][name]))
        waiting[:0] = inner
        yield f"### `{path.removeprefix('datasets.NAME.')}`\n" if path else "### The project\n"
        yield _table(("Key", "Default", "Meaning"), rows)


def checks(schema):
    rows = []
    for name, check in CHECKS.items():
        part = schema["$defs"][check.__name__]
        options = {key: _default(field) for key, field in part["properties"].items()}
        listed = [f"`{key}`" + (f" ({default})" if default else "") for key, default in options.items()][:-2]
        rows.append((f"`{name}`", ", ".join(listed)))
    return _table(("Check", "Options (default)"), rows)


def commands():
    each = list(_commands(typer.main.get_command(app), "sensorlake"))
    uses = Counter((_flag(option), option.help) for _, command in each for option in _options(command))
    shared = sorted({flag: text for (flag, text), n in reversed(uses.most_common()) if n >= SHARED_BY}.items())
    yield _table(("Option", "Meaning"), [(f"`{flag}`", text) for flag, text in shared])
    for name, command in each:
        words = [
            _argument(param) for param in command.params if param.param_type_name == "argument" and not param.hidden
        ]
        words += [_flag(option) if option.required else f"[{_flag(option)}]" for option in _options(command)]
        own = [option for option in _options(command) if option.help and (_flag(option), option.help) not in shared]
        yield f"### {name.removeprefix('sensorlake ')}\n\n    {' '.join([name, *words])}\n\n{_line(command.help)}\n"
        if own:
            yield "".join(f"- `{_flag(option)}`: {_line(option.help)}\n" for option in own)


def tables():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sensorlake.yaml").write_text(EXAMPLE)
        lake = sensorlake.open(folder)
        columns = {name: lake.query("weather", name).columns for name in TABLES}
    rows = [(f"`{name}`", ROWS[name], f"`{', '.join(columns[name])}`") for name in TABLES]
    return _table(("Table", "A row for each", "Columns"), rows)


def _commands(command, name):
    inner = getattr(command, "commands", None)
    if not inner:
        yield name, command
    for word, each in sorted((inner or {}).items()):
        if not each.hidden:
            yield from _commands(each, f"{name} {word}")


def _options(command):
    return [param for param in command.params if param.param_type_name == "option" and not param.hidden]


def _flag(option):
    kind = option.type_descriptor.annotation
    choices = "|".join(map(str, get_args(kind) if get_origin(kind) is Literal else ()))
    return option.opts[0] + ("" if option.is_flag else f" {option.metavar or choices or option.name.upper()}")


def _argument(param):
    word = param.metavar or param.name.upper()
    return word if param.required or word.startswith("[") else f"[{word}]"


def _references(field, step=""):
    """The mappings that a field holds, each with what stands between its key and theirs."""
    if "$ref" in field:
        yield step, field["$ref"].rpartition("/")[2]
    for each in field.get("anyOf", ()):
        yield from _references(each, step)
    for key, more in (("items", "[]"), ("additionalProperties", ".NAME")):
        if isinstance(field.get(key), dict):
            yield from _references(field[key], step + more)


def _default(field):
    value = field.get("default")
    if value is None or value in ([], {}):
        return ""
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if isinstance(value, int) and value and value % size == 0:
            return f"`{value // size}{unit}`"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _meaning(field):
    choices = [f"`{choice}`" for each in (field, *field.get("anyOf", ())) for choice in each.get("enum", ())]
    return field.get("description", "See below.") + (f" One of {', '.join(choices)}." if choices else "")


def _line(text):
    return " ".join(text.split())


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(_line(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines)


if __name__ == "__main__":
    for name, text in files().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
