"""Working out the locks of a source, as a registry for a person to review. Nothing is published or changed."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import yaml
from pydantic import TypeAdapter, ValidationError

from ..files.trees import naming
from ..generations.checksums import Checksum, Json
from ..generations.generation import MANIFEST
from ..generations.names import stays_inside
from ..model.errors import SensorlakeError, UsageError
from ..settings.fields import Name
from .contracts import contract_format, derive_contract
from .declaration import SCALES, Generator, vet_url
from .downloads import archive_kind, download, members, save
from .generators import TPCH, generate, version_of

_TPCH_URL = re.compile(r"tpch(?::(.*))?")
_TPCH_FACTORS = ("0.01", "0.1", "1")
_TPCH_COMMAND = (TPCH, "parquet", "--scale-factor={scale_factor}", "--compression=ZSTD(1)", "--output-dir={output}")
_TPCH_PROVENANCE = {
    "publisher": "Transaction Processing Performance Council",
    "license": "The terms of the TPC-H specification",
    "attribution": "TPC-H is a benchmark of the Transaction Processing Performance Council.",
    "homepage": "https://www.tpc.org/tpch/",
    "stability": "immutable",
}
# No honest archive of tables unpacks to more, and an audit has no lock yet to stop it.
_MOST_INFLATION, _ALWAYS_ALLOWED = 1000, 2**30
_HEADING = "# Review this before you rely on it: above all the publisher and the licence, which no file can tell.\n"


def audit(urls: Sequence[str], name: str, memory: int, warn: Callable[[str], None]) -> Json:
    """A whole registry, in which every scale holds all of these sources; or, for `tpch`, its generated tables."""
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise UsageError(f"--name: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
    if not urls:
        raise UsageError("Give a URL to audit.")
    with tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch:
        auditor, tpch = _Auditor(Path(scratch), memory, warn), _TPCH_URL.fullmatch(urls[0])
        if tpch and len(urls) == 1:
            reference = auditor.tpch(_factors(tpch[1]))
        else:
            reference = auditor.downloads([_as_url(url) for url in urls])
    return {"version": 1, "datasets": {name: reference}}


def as_yaml(registry: Json) -> str:
    return _HEADING + yaml.dump(registry, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    """A column takes one line, and nothing is an alias of something else."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_mapping(self, tag: str, mapping: Json, flow_style: bool | None = None) -> yaml.MappingNode:  # type: ignore[override]
        return super().represent_mapping(tag, mapping, flow_style="nullable" in mapping)


class _Auditor:
    def __init__(self, scratch: Path, memory: int, warn: Callable[[str], None]) -> None:
        self._scratch, self._memory, self._warn = scratch, memory, warn
        self._schemas: dict[str, Json] = {}

    def downloads(self, urls: list[str]) -> Json:
        artifacts: dict[str, Json] = {}
        for url in urls:
            artifacts[_free_name(_file_name(url), artifacts)] = self._artifact(url)
        names = [each["name"] for artifact in artifacts.values() for each in artifact["objects"]]
        if twice := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"Two of these sources hold a file named {twice[0]}. Audit them apart.")
        provenance = {"publisher": urlsplit(urls[0]).hostname or "unknown", "license": "unknown"}
        return {
            "provenance": provenance | {"attribution": "unknown", "homepage": urls[0], "stability": "unknown"},
            "schemas": self._schemas,
            "artifacts": artifacts,
            "scales": {scale: {"artifacts": list(artifacts)} for scale in SCALES},
        }

    def tpch(self, factors: Sequence[str]) -> Json:
        generator = Generator(command=_TPCH_COMMAND, version=version_of(TPCH, self._scratch))
        locks = {}
        for factor in dict.fromkeys(factors):
            outputs = generate(generator, factor, self._scratch, self._scratch / f"factor-{factor}")
            locks[factor] = [self._object(name, path, Checksum.of_file(path)) for name, path in outputs.items()]
        tiers = zip(SCALES, factors, strict=True)
        scales = {scale: {"scale_factor": factor, "objects": locks[factor]} for scale, factor in tiers}
        made_by = generator.model_dump(mode="json")
        return {"provenance": _TPCH_PROVENANCE, "schemas": self._schemas, "generator": made_by, "scales": scales}

    def _artifact(self, url: str) -> Json:
        raw, unpacked = self._scratch / "artifact", self._scratch / "member"
        checksum = download(url, Path(), raw)
        if (kind := archive_kind(raw, url)) is None:
            return {"url": url, **asdict(checksum), "objects": [self._object(_file_name(url), raw, checksum)]}
        objects, room = [], max(_ALWAYS_ALLOWED, _MOST_INFLATION * checksum.size_bytes)
        for name, read in members(raw, kind, url):
            member = save(read, unpacked, room)
            if (room := room - member.size_bytes) < 0:
                raise SensorlakeError(f"{url} unpacks to over {_MOST_INFLATION:,} times its size, so it is refused.")
            if not name.startswith("__MACOSX/"):
                objects.append(self._object(name, unpacked, member, member=name))
        if not objects:
            raise SensorlakeError(f"{url} is an archive without files. Check the URL.")
        return {"url": url, **asdict(checksum), "archive": kind, "objects": objects}

    def _object(self, name: str, path: Path, checksum: Checksum, **origin: str) -> Json:
        locked = {"name": name.lstrip("_") if name == MANIFEST else name, **origin, **asdict(checksum)}
        if (contract := self._contract(name, path)) is None:
            return locked
        same = (key for key, known in self._schemas.items() if known == contract)
        key = next(same, None) or _free_name(name, self._schemas)
        self._schemas[key] = contract
        return locked | {"schema": key}

    def _contract(self, name: str, path: Path) -> Json | None:
        if (format := contract_format(name)) is None:
            return None
        with open(path, "rb") as file:
            if re.match(rb"(?i)\s*<(!doctype html|html)", file.read(256)):
                self._warn(f"{name} is a web page, and no table. Is this the URL of the file itself?")
                return None
        try:
            with naming(name):
                return derive_contract(path, format, self._memory)
        except SensorlakeError as error:
            self._warn(f"{name} is locked by its bytes alone, with no schema. {error}")
            return None


def _factors(given: str | None) -> Sequence[str]:
    factors = given.split(",") if given else _TPCH_FACTORS
    if len(factors) != len(SCALES) or not all(re.fullmatch(r"[0-9]*\.?[0-9]+", factor) for factor in factors):
        raise UsageError(f"`tpch:{given}` needs a scale factor for each of the three scales, like tpch:0.01,0.1,1.")
    return factors


def _as_url(given: str) -> str:
    """A path becomes an absolute `file:` URL, so that the registry can be saved anywhere."""
    if not re.match(r"[A-Za-z][\w+.-]+:", given):
        return Path(os.path.abspath(given)).as_uri()
    if relative := re.fullmatch(r"file:(?!/)(.*)", given):
        return Path(os.path.abspath(unquote(relative[1]))).as_uri()
    try:
        return vet_url(given)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _file_name(url: str) -> str:
    name = PurePosixPath(unquote(urlsplit(url).path)).name
    return name if stays_inside(name) else "download"


def _free_name(path: str, taken: dict[str, Json]) -> str:
    stem = re.sub(r"\W+", "_", PurePosixPath(path).name.partition(".")[0]) or "file"
    return next(name for n in range(1, len(taken) + 2) if (name := stem if n == 1 else f"{stem}_{n}") not in taken)
