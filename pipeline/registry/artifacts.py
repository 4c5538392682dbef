"""Getting the files of one scale, each held against its lock and its contract before anyone else sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..files.trees import naming
from ..generations.checksums import Checksum
from ..generations.generation import damage
from ..model.errors import SensorlakeError
from ..store import Entry, Store
from .contracts import breaches
from .declaration import FILE_NAME, Artifact, Locked, LockedObject, Reference, Scale, Tier
from .downloads import download, members, save
from .generators import generate

_Files = Iterator[tuple[LockedObject, Path]]


@dataclass
class Acquisition:
    """`lying` lists files of the store that may be adopted in place of a download."""

    reference: Reference
    base: Path
    scratch: Path
    memory: int
    store: Store
    lying: list[Entry]
    adopted: list[str] = field(default_factory=list)

    def files(self, scale: Scale) -> _Files:
        """Each object with a file that holds it, until the next one is asked for."""
        tier = self.reference.scales[scale]
        artifacts = [self.reference.artifacts[name] for name in tier.artifacts]
        # Nothing is fetched or generated until it is asked for.
        sources = [(artifact.objects, self._fetched(artifact)) for artifact in artifacts]
        if tier.objects:
            sources.append((tier.objects, self._generated(tier)))
        for objects, obtained in sources:
            for locked, path in self._adopted(objects) or obtained:
                self._hold_to_contract(locked, path)
                yield locked, path
                path.unlink()

    def _adopted(self, objects: Sequence[LockedObject]) -> list[tuple[LockedObject, Path]]:
        """All of them, or none: with one missing, the source has to be asked anyway."""
        found = []
        for number, locked in enumerate(objects):
            if not self._copy_lying(locked, path := self.scratch / f"adopted-{number}"):
                return []
            found.append((locked, path))
        self.adopted += [locked.name for locked in objects]
        return found

    def _copy_lying(self, locked: Locked, path: Path) -> bool:
        for entry in self.lying:
            if entry.size == locked.size_bytes:
                with open(path, "wb") as copy:
                    if not damage(self.store, entry.key, locked.checksum, copy):
                        return True
        return False

    def _fetched(self, artifact: Artifact) -> _Files:
        raw, unpacked, url = self.scratch / "artifact", self.scratch / "member", artifact.url
        if artifact.archive and self._copy_lying(artifact, raw):
            self.adopted += [locked.name for locked in artifact.objects]
        else:
            _hold_to_lock(url, artifact, download(url, self.base, raw, artifact.size_bytes))
        if artifact.archive is None:
            _hold_to_lock(url, artifact.objects[0], artifact.checksum)
            yield artifact.objects[0], raw
            return
        owed = {locked.origin: locked for locked in artifact.objects}
        for name, read in members(raw, artifact.archive, url):
            if locked := owed.pop(name, None):
                _hold_to_lock(f"{url}, member {name},", locked, save(read, unpacked, locked.size_bytes))
                yield locked, unpacked
        if owed:
            raise SensorlakeError(f"{url} has no member {next(iter(owed))}. Correct `member` in {FILE_NAME}.")

    def _generated(self, tier: Tier) -> _Files:
        assert self.reference.generator
        program = self.reference.generator.command[0]
        outputs = generate(self.reference.generator, tier.scale_factor, self.base, self.scratch / "generated")
        for locked in tier.objects:
            if (path := outputs.get(name := locked.origin)) is None:
                raise SensorlakeError(f"{program} wrote no {name}. Check its `command` in {FILE_NAME}.")
            _hold_to_lock(f"{name} from {program}", locked, Checksum.of_file(path))
            yield locked, path

    def _hold_to_contract(self, locked: LockedObject, path: Path) -> None:
        if locked.contract is None:
            return
        with naming(locked.name):
            found = list(breaches(path, self.reference.schemas[locked.contract], self.memory))
        if found:
            raise SensorlakeError(
                f"{locked.name} breaks the schema `{locked.contract}`: {'; '.join(found[:10])}. Nothing was published. "
                f"Review the contract in {FILE_NAME}; `sensorlake registry audit` shows the file's own."
            )


def _hold_to_lock(what: str, lock: Locked, found: Checksum) -> None:
    if found != lock.checksum:
        seen = "longer" if found.size_bytes > lock.size_bytes else found
        raise SensorlakeError(
            f"{what} has drifted from its lock: it is {seen}, and {FILE_NAME} locks {lock.checksum}. Nothing was "
            "published. If the change is meant, run `sensorlake registry audit`, review it, and edit the lock."
        )
