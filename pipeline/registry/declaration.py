"""`registry.yaml` as frozen, validated values. Nothing in sensorlake writes to that file."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from ..generations.checksums import Checksum, Json, fingerprint
from ..generations.generation import MANIFEST
from ..generations.names import stays_inside
from ..model.errors import SettingsError, UsageError, nearest
from ..settings import Problem
from ..settings.fields import Name, Section, Words, must
from ..settings.project import Document

FILE_NAME = "registry.yaml"
SCALE_VARIABLE = "DATASET_SCALE"
Scale = Literal["tiny", "small", "medium"]
SCALES: tuple[Scale, ...] = get_args(Scale)


def scale_of(given: str | None) -> Scale:
    """The one given, else that of `DATASET_SCALE`, else `small`."""
    scale = given or os.environ.get(SCALE_VARIABLE) or "small"
    if scale not in SCALES:
        raise UsageError(f"{'' if given else f'{SCALE_VARIABLE}: '}`{scale}` is no scale. {nearest(scale, SCALES)}")
    return scale


def vet_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ValueError(f"`{url}` has no valid host and port. Write it like https://example.org/data.csv.") from None
    if parts.scheme not in {"http", "https", "file"} or not (parts.scheme == "file" or parts.hostname):
        raise ValueError(f"`{url}` can't be fetched. Give an http://, https:// or file: URL.")
    if "@" in parts.netloc:
        raise ValueError("a URL with a user or password would put it on record. Give a public URL, or a file: one.")
    if parts.scheme == "file" and parts.netloc not in {"", "localhost"}:
        raise ValueError(f"`{url}` names a host. Write file:///absolute/path, or file:relative/path.")
    return url


def _revision(value: object) -> object:
    if isinstance(value, float):
        raise ValueError("without quotes, YAML would read 1.10 as 1.1. Put the revision in quotes.")
    return value.isoformat() if isinstance(value, date) else value


_SHA256 = must(
    re.compile(r"[0-9a-fA-F]{64}").fullmatch,
    "`{0}` is no SHA-256, which has 64 hexadecimal digits. `registry audit` prints it.",
)
_INSIDE = must(
    lambda path: stays_inside(path) and path.partition("/")[0] != MANIFEST,
    "`{0}` is no path that stays in its folder. Write it like data/ratings.csv.",
)
Revision = Annotated[str, BeforeValidator(_revision)]
Digest = Annotated[str, _SHA256, AfterValidator(str.lower)]
RelativePath = Annotated[str, _INSIDE]


class Provenance(Section):
    """Whose data it is, and on what terms."""

    publisher: str = Field(min_length=1, description="Who publishes it.")
    license: str = Field(min_length=1, description="The licence or terms of use.")
    attribution: str | None = Field(None, description="How to credit it.")
    homepage: str | None = Field(None, description="Where it is described.")
    stability: Literal["immutable", "mutable", "unknown"] = Field("unknown", description="Whether its URLs change.")
    update_policy: str | None = Field(None, description="When and by whom the locks are reviewed.")


class Column(Section):
    """One field of a contract."""

    name: str = Field(description="Its name; in JSON Lines, `a.b` is a field of a field.")
    type: str = Field(description="Such as int64, float64, string or boolean, as `registry audit` spells it.")
    nullable: bool = Field(True, description="Whether a value may be missing.")


class Contract(Section):
    """The columns that a file must have."""

    format: Literal["parquet", "csv", "tsv", "psv", "jsonl", "xlsx"] = Field(description="Text may be gzipped.")
    mode: Literal["exact", "minimum"] = Field("exact", description="These columns in this order, or at least these.")
    fields: tuple[Column, ...] = Field((), description="The columns.")
    sheets: dict[str, tuple[Column, ...]] = Field({}, description="For a workbook: the columns of each sheet.")
    fingerprint: Digest = Field(description="The SHA-256 of the rest, as canonical JSON.")

    @property
    def due_fingerprint(self) -> str:
        return fingerprint(self.model_dump(mode="json", exclude={"fingerprint", "fields" if self.sheets else "sheets"}))


class Locked(Section):
    """The only bytes that are accepted."""

    size_bytes: int = Field(ge=0, description="The exact size.")
    sha256: Digest = Field(description="The SHA-256.")

    @property
    def checksum(self) -> Checksum:
        return Checksum(self.size_bytes, self.sha256)


class LockedObject(Locked):
    """A file that is published."""

    name: RelativePath = Field(description="Its path in the generation.")
    member: RelativePath | None = Field(None, description="Its path in the archive; default: its name.")
    contract: str | None = Field(None, alias="schema", description="The entry of `schemas` that it must meet.")

    @property
    def origin(self) -> str:
        """Its path in an archive, or among a generator's outputs."""
        return self.member or self.name


class Artifact(Locked):
    """One download: a file that is published as it is, or an archive of some."""

    url: Annotated[str, AfterValidator(vet_url)] = Field(description="http://, https:// or file:.")
    revision: Revision | None = Field(None, description="The publisher's version or date.")
    license: str | None = Field(None, description="Its own terms, where they differ from the dataset's.")
    archive: Literal["zip", "tar"] | None = Field(None, description="How it is packed; a tar may be compressed.")
    objects: tuple[LockedObject, ...] = Field(min_length=1, description="What is published of it.")


class Generator(Section):
    """A program that writes the files."""

    command: Words = Field(min_length=1, description="Its arguments; {scale_factor} and {output} are filled in.")
    version: str = Field(description="What `PROGRAM --version` must print.")


class Tier(Section):
    """What one scale holds."""

    artifacts: Words = Field((), description="Entries of `artifacts`.")
    scale_factor: str | None = Field(None, description="For the generator.")
    objects: tuple[LockedObject, ...] = Field((), description="The generator's outputs.")


class Reference(Section):
    """One reference dataset."""

    description: str | None = Field(None, description="What it holds.")
    provenance: Provenance = Field(description="Whose it is, and on what terms.")
    schemas: dict[str, Contract] = Field({}, description="Contracts, by a name of your choice.")
    artifacts: dict[str, Artifact] = Field({}, description="Downloads, by a name of your choice.")
    generator: Generator | None = Field(None, description="For data that is made, not fetched.")
    scales: dict[Scale, Tier] = Field(min_length=1, description="The tiers tiny, small and medium.")

    def objects(self, scale: Scale) -> list[LockedObject]:
        tier = self.scales[scale]
        return [*(each for name in tier.artifacts for each in self.artifacts[name].objects), *tier.objects]

    def plan(self, scale: Scale) -> str:
        """A digest of every lock of a scale. Where the bytes are fetched from is no part of it."""
        tier = self.scales[scale]
        objects = [[each.name, each.size_bytes, each.sha256, self.schema_facts(each)] for each in self.objects(scale)]
        sources = sorted([self.artifacts[name].size_bytes, self.artifacts[name].sha256] for name in tier.artifacts)
        made = [self.generator.version, tier.scale_factor] if self.generator and tier.objects else None
        return fingerprint([sorted(objects, key=str), sources, made])

    def schema_facts(self, locked: LockedObject) -> Json:
        return {"schema_fingerprint": self.schemas[locked.contract].fingerprint} if locked.contract else {}


class Declaration(Section):
    """Everything in `registry.yaml`."""

    version: Literal[1] = Field(1, description="The version of this format.")
    lake: str | None = Field(None, description="Where to publish; default: the project's lake, else the folder `lake`.")
    datasets: dict[Name, Reference] = Field(min_length=1, description="The reference datasets.")


def load(path: Path) -> Declaration:
    if not path.is_file():
        raise SettingsError(
            f"{path}: no such file. Name its folder with -C DIR, or start one with "
            f"`sensorlake registry audit URL --name NAME > {FILE_NAME}`."
        )
    document = Document(path)
    declaration = document.parse(Declaration)
    document.refuse(
        (("datasets", name, *place), problem)
        for name, reference in declaration.datasets.items()
        for vet in (_vet_contracts, _vet_artifacts, _vet_tiers)
        for place, problem in vet(reference)
    )
    return declaration


def _vet_contracts(reference: Reference) -> Iterator[Problem]:
    for name, contract in reference.schemas.items():
        wanted, unwanted = ("sheets", "fields") if contract.format == "xlsx" else ("fields", "sheets")
        if not getattr(contract, wanted) or getattr(contract, unwanted):
            yield ("schemas", name), f"a contract for {contract.format} has `{wanted}`, and no `{unwanted}`."
        elif contract.fingerprint != contract.due_fingerprint:
            remedy = f"If you meant to change the contract, its fingerprint is now {contract.due_fingerprint}."
            yield ("schemas", name, "fingerprint"), f"this is not the fingerprint of the contract above. {remedy}"


def _vet_artifacts(reference: Reference) -> Iterator[Problem]:
    for name, artifact in reference.artifacts.items():
        yield from _vet_objects(reference, ("artifacts", name), artifact.objects)
        if not artifact.archive and (len(artifact.objects) > 1 or artifact.objects[0].member):
            yield ("artifacts", name), "without `archive: zip` or `tar`, an artifact is one object, with no `member`."


def _vet_tiers(reference: Reference) -> Iterator[Problem]:
    for scale, tier in reference.scales.items():
        place = ("scales", scale)
        yield from _vet_objects(reference, place, tier.objects)
        if unknown := [name for name in tier.artifacts if name not in reference.artifacts]:
            yield (*place, "artifacts"), f"no artifact `{unknown[0]}`. {nearest(unknown[0], reference.artifacts)}"
        elif not (names := Counter(each.name for each in reference.objects(scale))):
            yield place, "this scale is empty. Give it `artifacts`, or a generator's `objects`."
        elif names.most_common(1)[0][1] > 1:
            yield place, f"two objects are named `{names.most_common(1)[0][0]}`. Rename one."
        elif both := [str(folder) for name in names for folder in PurePosixPath(name).parents if str(folder) in names]:
            yield place, f"`{both[0]}` names an object, and the folder of another. Rename one."
        elif tier.objects and not reference.generator:
            yield (*place, "objects"), "these are a generator's outputs, and the dataset has no `generator`."


def _vet_objects(reference: Reference, place: tuple[Any, ...], objects: tuple[LockedObject, ...]) -> Iterator[Problem]:
    first: dict[str, int] = {}
    for position, each in enumerate(objects):
        if first.setdefault(each.origin, position) != position:
            yield (*place, "objects", position), f"two objects are taken from `{each.origin}`. Remove one."
        if each.contract and each.contract not in reference.schemas:
            problem = f"no schema `{each.contract}`. {nearest(each.contract, reference.schemas)}"
            yield (*place, "objects", position, "schema"), problem
