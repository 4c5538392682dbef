"""Reference datasets as a sensor dataset's sources: `registry://NAME[@SCALE]/GLOB`."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from ..generations.checksums import Json
from ..generations.generation import Generation, refuse_damage
from ..model.errors import SettingsError
from ..model.time import micros, parse_time
from ..store import Entry
from ..store.inbox import Inbox, Unlisted, glob_pattern
from .catalog import Catalog
from .publisher import Publisher

SCHEME = "registry://"


@dataclass(frozen=True)
class Address:
    """Some objects of a reference dataset. Without a scale, it is chosen as `registry resolve` would."""

    name: str
    scale: str | None
    glob: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        if not (match := re.fullmatch(rf"{SCHEME}([\w-]+)(?:@(\w+))?(?:/(.*))?", text)):
            raise SettingsError(f"`{text}` names no reference dataset. Write it like {SCHEME}NAME@small/*.csv.")
        return cls(match[1], match[2], match[3] or "**")

    def objects(self, catalog: Catalog) -> list["Published"]:
        publisher, pattern = catalog.publisher(self.name, self.scale), glob_pattern(self.glob)
        generation = publisher.active()
        return [
            Published(publisher, generation, each) for each in generation.objects if pattern.fullmatch(each["name"])
        ]


@dataclass(frozen=True)
class Published:
    """One object of an active generation."""

    publisher: Publisher
    generation: Generation
    facts: Json

    @property
    def entry(self) -> Entry:
        """Its key holds the manifest's digest, which so becomes part of every delivery's path."""
        dataset = f"{SCHEME}{self.publisher.name}@{self.publisher.scale}"
        created = micros(parse_time(self.generation.manifest["created_ts"]))
        key = f"{dataset}/{self.generation.digest}/{self.facts['name']}"
        return Entry(key, self.facts["size_bytes"], created * 1000)

    def copy_to(self, file: BinaryIO) -> None:
        """Raises unless every byte is as the manifest says."""
        with self.publisher.advising():
            refuse_damage([self.generation.damage(self.facts, file)])


class InboxWithReferences(Inbox):
    """An inbox that also lists the active generations of reference datasets."""

    def __init__(self, base: Path, lake: str, catalog: Catalog) -> None:
        super().__init__(base, lake)
        self._catalog = catalog
        self._listed: dict[str, Published] = {}

    def entries(self, glob: str, exclude: Sequence[str] = (), unlisted: Unlisted | None = None) -> list[Entry]:
        if not glob.startswith(SCHEME):
            return super().entries(glob, exclude, unlisted)
        unwanted = [glob_pattern(Address.parse(each).glob if each.startswith(SCHEME) else each) for each in exclude]
        objects = Address.parse(glob).objects(self._catalog)
        objects = [each for each in objects if not any(pattern.fullmatch(each.facts["name"]) for pattern in unwanted)]
        self._listed |= {each.entry.key: each for each in objects}
        return [each.entry for each in objects]

    def look(self, key: str) -> Entry:
        return self._listed[key].entry if key in self._listed else super().look(key)

    def open(self, key: str) -> BinaryIO:
        if key not in self._listed:
            return super().open(key)
        with ExitStack() as unless_whole:
            copy = cast(BinaryIO, unless_whole.enter_context(tempfile.TemporaryFile()))
            self._listed[key].copy_to(copy)
            unless_whole.pop_all()
        copy.seek(0)
        return copy
