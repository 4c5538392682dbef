"""One scale of one reference dataset in a store: publishing it, resolving it, and turning back."""

import re
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from ..generations.checksums import Checksum, Json
from ..generations.generation import GENERATION_ID, MANIFEST, Generation, GenerationWriter, advising
from ..generations.lease import lease
from ..generations.pointer import Pointer
from ..model.errors import SensorlakeError, UsageError
from ..model.time import Clock
from ..store import Entry, Store
from .artifacts import Acquisition
from .declaration import FILE_NAME, Reference, Scale

ZONE = "reference"


class UnpublishedError(SensorlakeError):
    """No generation is active that meets the registry's locks."""


@dataclass(frozen=True)
class Publisher:
    """`base` is the registry's folder. `tell` hears what a person may want to know meanwhile."""

    name: str
    scale: Scale
    reference: Reference
    store: Store
    base: Path
    clock: Clock
    memory: int
    tell: Callable[[str], None]

    @property
    def pointer(self) -> Pointer:
        return Pointer(self.store, f"{ZONE}/{self.name}/{self.scale}")

    def active(self) -> Generation:
        """The active generation, with its pointer and manifest checked against the locks. Its objects are not read."""
        position = self.pointer.position()
        if (generation := self._matching(position)) is None:
            cause = f"was published under other locks than {FILE_NAME} has now" if position else "is not published"
            raise UnpublishedError(f"{self.name} at scale {self.scale} {cause}. Run: {self._command('publish')}")
        return generation

    def resolve(self) -> Json:
        """The active generation, once every byte of it has been verified."""
        return self._described(self._verified(self.active()))

    def verify(self) -> Json:
        return self.resolve() | {"action": "verified"} | self.inventory()

    def publish(self, *, refresh: bool, dry_run: bool) -> Json:
        position, action = self.pointer.position(), "refresh" if refresh else "publish"
        if not refresh and (found := self._matching(position)):
            return self._report(self._verified(found), "unchanged", dry_run=dry_run)
        if dry_run:
            return self._report(None, action, dry_run=True, pointer_position=position)
        with lease(self.store, self.pointer.folder, self.tell):
            position = self.pointer.position()
            if not refresh and (found := self._matching(position)):
                return self._report(self._verified(found), "unchanged")
            generation, adopted = self._write(adopt=not refresh)
            is_lost = self.pointer.switch(position, generation, action, self.clock(), is_new=True)
        return self._report(generation, "refreshed" if refresh else "published", adopted=adopted, reply_lost=is_lost)

    def rollback(self, digest: str, *, dry_run: bool) -> Json:
        """Makes an earlier generation active again, if it is whole and meets today's locks."""
        position, generation = self.pointer.position(), self._retained(digest.lower().removeprefix("sha256:"))
        if not self._meets_locks(generation):
            raise SensorlakeError(
                f"The manifest {generation.digest} was published under other locks than {FILE_NAME} has now. "
                "Put those locks back first."
            )
        with advising("Choose another manifest, or publish afresh with --refresh."):
            generation.verify()
        if self.pointer.history()[-1].get("manifest") == generation.digest:
            return self._report(generation, "unchanged", dry_run=dry_run)
        if dry_run:
            return self._report(generation, "rollback", dry_run=True)
        is_lost = self.pointer.switch(position, generation, "rollback", self.clock())
        return self._report(generation, "rolled_back", reply_lost=is_lost)

    def inventory(self) -> Json:
        """The switches so far, and the files of generations that none of them names."""
        history, folder = self.pointer.history(), self.pointer.folder
        named = {switch.get("generation") for switch in history}
        unnamed = [
            self.store.uri(entry.key)
            for entry in self.store.entries(folder)
            if GENERATION_ID.fullmatch(top := entry.key[len(folder) + 1 :].partition("/")[0]) and top not in named
        ]
        # A switch that can't be read may have named any of them.
        is_proven = None not in named
        return {"history": history, "orphans": unnamed * is_proven, "ambiguous": unnamed * (not is_proven)}

    def advising(self) -> AbstractContextManager[None]:
        return advising(
            f"Publish it afresh with `{self._command('publish')} --refresh`, "
            "or turn back with `registry rollback`; `registry history` lists the manifests."
        )

    def _write(self, *, adopt: bool) -> tuple[Generation, list[str]]:
        lying = self._unpublished() if adopt else []
        with (
            tempfile.TemporaryDirectory(prefix="sensorlake-") as scratch,
            GenerationWriter(self.store, self.pointer.folder, self.clock()) as writer,
        ):
            acquisition = Acquisition(self.reference, self.base, Path(scratch), self.memory, self.store, lying)
            for locked, path in acquisition.files(self.scale):
                writer.add(locked.name, path, **self.reference.schema_facts(locked))
            return writer.finish(self._about()), acquisition.adopted

    def _unpublished(self) -> list[Entry]:
        """Loose files of the dataset, and this scale's orphans. What other locks vouched for is not taken over."""
        orphans = set(self.inventory()["orphans"])
        return [
            entry
            for entry in self.store.entries(f"{ZONE}/{self.name}")
            if self.store.uri(entry.key) in orphans or not GENERATION_ID.search(entry.key)
        ]

    def _about(self) -> Json:
        reference, tier = self.reference, self.reference.scales[self.scale]
        about: Json = {"kind": "reference", "dataset": self.name, "scale": self.scale}
        about |= {"plan": reference.plan(self.scale), "provenance": reference.provenance.model_dump(exclude_none=True)}
        about["artifacts"] = {
            name: reference.artifacts[name].model_dump(exclude={"objects"}, exclude_none=True)
            for name in tier.artifacts
        }
        if reference.generator and tier.objects:
            about["generator"] = reference.generator.model_dump(mode="json") | {"scale_factor": tier.scale_factor}
        return about

    def _matching(self, position: int) -> Generation | None:
        with self.advising():
            generation = self.pointer.generation(position) if position else None
        return generation if generation and self._meets_locks(generation) else None

    def _verified(self, generation: Generation) -> Generation:
        with self.advising():
            generation.verify()
        return generation

    def _meets_locks(self, generation: Generation) -> bool:
        """Bytes that meet their locks meet the contracts too: these were checked before the manifest was written."""
        listed = {entry["name"]: Checksum.stated_in(entry) for entry in generation.objects}
        locked = {each.name: each.checksum for each in self.reference.objects(self.scale)}
        return listed == locked and generation.manifest["plan"] == self.reference.plan(self.scale)

    def _retained(self, digest: str) -> Generation:
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise UsageError(f"`{digest}` is no manifest digest. `{self._command('history')}` lists them.")
        for switch in self.pointer.history():
            if switch.get("manifest") == digest:
                return self.pointer.generation(switch["number"])
        raise SensorlakeError(f"The manifest {digest} was never active here. `{self._command('history')}` lists those.")

    def _described(self, generation: Generation) -> Json:
        return {
            "dataset": self.name,
            "scale": self.scale,
            "manifest": generation.digest,
            "manifest_uri": generation.uri(MANIFEST),
            "generation": generation.manifest["generation"],
            "objects": [{"uri": generation.uri(entry["name"])} | entry for entry in generation.objects],
        }

    def _intended(self) -> Json:
        objects = [{"name": each.name, **asdict(each.checksum)} for each in self.reference.objects(self.scale)]
        return {"dataset": self.name, "scale": self.scale, "manifest": None, "objects": objects}

    def _report(self, generation: Generation | None, action: str, **facts: object) -> Json:
        """Without a generation, on the one that a dry run would have written."""
        outcome = {"action": action, "dry_run": False, "adopted": [], "reply_lost": False} | facts
        return (self._described(generation) if generation else self._intended()) | outcome | self.inventory()

    def _command(self, verb: str) -> str:
        return f"sensorlake registry {verb} {self.name} --scale {self.scale}"
