"""Changing single values of the settings file, and leaving every other byte as a person wrote it.

Libraries that load and dump YAML keep its comments, but indent, wrap and space all of it anew. So the parser only says
where things stand, and the new text is spliced in there.
"""

import copy
import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml

from ..checks import load_settings
from ..exports.destination import drafted
from ..model.errors import SettingsError
from ..settings.project import ProjectSettings, content_of

Keys = tuple[str, ...]
_WIDTH = 120


@dataclass
class _Node:
    """Where a value stands in the text. A mapping has `entries`: by key, the key's node and the value's."""

    start: int
    end: int
    column: int
    text: str = ""
    anchor: str | None = None
    is_alias: bool = False
    is_flow: bool = False
    entries: dict[str, tuple["_Node", "_Node"]] | None = field(default=None)


class SettingsFile:
    """The text of `sensorlake.yaml`, which is edited in memory and then saved whole or not at all."""

    def __init__(self, path: Path) -> None:
        self._path, self._original = path, path.read_bytes()
        self._text = self._original.decode("utf-8-sig").replace("\r\n", "\n")

    def get(self, keys: Keys) -> tuple[Any, str]:
        """A value that is written at this very place, and the comments on its lines; else None and nothing."""
        node = key = _tree(self._text)
        for name in keys:
            if name not in (node.entries or {}):
                return None, ""
            key, node = (node.entries or {})[name]
        comments = re.findall(r"\s#(.*)", self._text[key.end : _line_end(self._text, node.end)])
        return _at(content_of(self._text), keys), "\n".join(each.strip() for each in comments)

    def set(self, keys: Keys, value: Any, comment: str = "") -> None:
        """Puts a value at a place, with the mappings that lead there. A comment replaces the one on its line."""
        wanted = _with(content_of(self._text), keys, value)
        text = self._text if self._text.endswith("\n") else f"{self._text}\n"
        try:
            while (opened := _opened(text, keys)) != text:
                text = opened
            text = _put(text, keys, value, comment)
            is_right = content_of(text) == wanted
        except yaml.YAMLError:
            is_right = False
        if not is_right:
            raise SettingsError(
                f"{self._path}: `{'.'.join(keys)}` can't be set without changing other settings, as when an anchor "
                f"(&name) shares it. Nothing was written. Set it by hand to {flow(value)}."
            )
        self._text = text

    def save(self) -> None:
        """Refuses settings that wouldn't load, and a file that somebody has changed meanwhile."""
        text = self._text.replace("\n", "\r\n") if b"\r\n" in self._original else self._text
        with drafted(self._path) as draft:
            draft.write_bytes(text.encode("utf-8-sig" if self._original.startswith(b"\xef\xbb\xbf") else "utf-8"))
            shutil.copymode(self._path, draft)
            self._load(draft)
            if self._path.read_bytes() != self._original:
                raise SettingsError(f"{self._path} has been changed meanwhile. Nothing was written; try again.")

    def loaded(self) -> ProjectSettings:
        """The settings as they would be, once saved."""
        with tempfile.TemporaryDirectory(prefix="sensorlake-") as folder:
            (draft := Path(folder, self._path.name)).write_bytes(self._text.encode())
            return self._load(draft)

    def _load(self, draft: Path) -> ProjectSettings:
        try:
            return load_settings(draft, home=self._path.parent)
        except SettingsError as error:
            raise SettingsError(f"{str(error).replace(str(draft), str(self._path))}\nNothing was written.") from None


def flow(value: Any) -> str:
    """YAML on one line."""
    return yaml.safe_dump([value], default_flow_style=True, width=math.inf, sort_keys=False, allow_unicode=True)[1:-2]


def entry(key: str, value: Any, comment: str = "", width: int = _WIDTH) -> str:
    """A key and its value: on one line if that fits, else as a block."""
    lead, tail = f"{flow(key)}:", f"  # {comment}" * bool(comment)
    line = f"{lead} {flow(value)}"
    if len(line + tail) <= width or not isinstance(value, dict | list):
        return line + tail
    if isinstance(value, dict) and any(isinstance(inner, dict | list) for inner in value.values()):
        body = "\n".join(entry(name, inner, width=width - 2) for name, inner in value.items())
    elif isinstance(value, list) and isinstance(value[0], dict):
        body = "\n".join(f"- {indent(_wrapped(item, width - 4), '  ').lstrip()}" for item in value)
    else:
        body = _wrapped(value, width - 2)
    return f"{lead}{tail}\n{indent(body, '  ')}"


def _wrapped(value: Any, width: int) -> str:
    return yaml.safe_dump(
        value, default_flow_style=True, width=width - 20, sort_keys=False, allow_unicode=True
    ).rstrip()


def _tree(text: str) -> _Node:
    events: Iterator[Any] = yaml.parse(text)

    def node(event: Any) -> _Node:
        found = _Node(
            event.start_mark.index, event.end_mark.index, event.start_mark.column, getattr(event, "value", "")
        )
        found.is_alias, found.anchor = isinstance(event, yaml.AliasEvent), event.anchor
        if isinstance(event, yaml.CollectionStartEvent):
            parts, inner = [], next(events)
            while not issubclass(type(inner), yaml.CollectionEndEvent):
                parts.append(node(inner))
                inner = next(events)
            found.is_flow = bool(event.flow_style)
            found.end = inner.end_mark.index if found.is_flow else parts[-1].end
            if isinstance(event, yaml.MappingStartEvent):
                found.entries = {key.text: (key, value) for key, value in zip(parts[::2], parts[1::2], strict=True)}
        # A block of text ends on the line after its last.
        found.end = found.start + len(text[found.start : found.end].rstrip())
        return found

    return node(next(event for event in events if isinstance(event, yaml.NodeEvent)))


def _opened(text: str, keys: Keys) -> str:
    """The text with one mapping on the way made fit to be added to, or as it is if all are.

    One that is shared by an anchor is merged into a mapping of its own. One on a single line becomes a block if more
    than a plain value is to go in.
    """
    parent = _tree(text)
    for depth, name in enumerate(keys[:-1], 1):
        if name not in (parent.entries or {}):
            break
        key, node = (parent.entries or {})[name]
        source, pad = text[node.start : node.end], " " * (key.column + 2)
        is_shared = node.is_alias or (node.entries is not None and node.anchor and f"*{node.anchor}" in text)
        if is_shared and (node.is_alias or node.is_flow):
            return f"{text[: node.start]}{{<<: {source}}}{text[node.end :]}"
        if is_shared:
            head, _, body = source.partition("\n")
            return f"{text[: node.start].rstrip()}\n{pad}<<: {head}\n{indent(body, '  ')}{text[node.end :]}"
        is_line = node.is_flow and not parent.is_flow and source.startswith("{") and "\n" not in source
        if is_line and node.entries is not None and not _is_written(node, keys[depth:]):
            lines = "".join(f"\n{pad}{text[inner.start : value.end]}" for inner, value in node.entries.values())
            end = _line_end(text, node.end)
            return f"{text[: node.start].rstrip()}{text[node.end : end]}{lines}{text[end:]}"
        parent = node
    return text


def _is_written(node: _Node, keys: Keys) -> bool:
    return not keys or (keys[0] in (node.entries or {}) and _is_written((node.entries or {})[keys[0]][1], keys[1:]))


def _put(text: str, keys: Keys, value: Any, comment: str) -> str:
    parent, depth = _tree(text), 0
    while depth < len(keys) - 1 and (pair := (parent.entries or {}).get(keys[depth])) and pair[1].entries is not None:
        parent, depth = pair[1], depth + 1
    entries, name = parent.entries or {}, keys[depth]
    # What a merge brought in under this key has to be repeated, since the key will now hide it.
    whole = _with(_at(content_of(text), keys[: depth + 1]), keys[depth + 1 :], value)
    column = next((key.column for key, _ in entries.values()), parent.column + 1)
    if parent.is_flow:
        new = f"{flow(name)}: {flow(whole)}"
        if name in entries:
            return text[: entries[name][0].start] + new + text[entries[name][1].end :]
        at = max((node.end for _, node in entries.values()), default=parent.end - 1)
        return f"{text[:at]}{', ' * bool(entries)}{new}{text[at:]}"

    new = indent(_block(keys[depth:], whole, comment, _WIDTH - column), " " * column)
    if name not in entries:
        at = _line_end(text, parent.end)
        return f"{text[:at]}\n{new}{text[at:]}"
    key, old = entries[name]
    end = _line_end(text, old.end)
    first, *rest = new.lstrip().split("\n")
    kept = "" if comment and depth == len(keys) - 1 else text[old.end : end]
    return text[: key.start] + "\n".join([first + kept, *rest]) + text[end:]


def _block(keys: Keys, value: Any, comment: str, width: int) -> str:
    """An entry in which the way to the last key is written as blocks, so that the comment can stand on its line."""
    if len(keys) == 1:
        return entry(keys[0], value, comment, width)
    lines = (
        _block(keys[1:], inner, comment, width - 2) if name == keys[1] else entry(name, inner, width=width - 2)
        for name, inner in value.items()
    )
    return f"{flow(keys[0])}:\n" + indent("\n".join(lines), "  ")


def _line_end(text: str, at: int) -> int:
    return at + len(text[at:].partition("\n")[0])


def _at(content: Any, keys: Keys) -> Any:
    for key in keys:
        content = content.get(key) if isinstance(content, Mapping) else None
    return content


def _with(content: Any, keys: Keys, value: Any) -> Any:
    if not keys:
        return copy.deepcopy(value)
    mapping = content if isinstance(content, dict) else {}
    return mapping | {keys[0]: _with(mapping.get(keys[0]), keys[1:], value)}
