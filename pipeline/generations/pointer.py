"""Which generation is active. A pointer is a row of numbered files, each created only if absent. The last stands."""

import re
import secrets
from dataclasses import dataclass
from datetime import datetime

from ..model.errors import ConflictError, DamagedError, StoreError
from ..model.time import iso
from ..store import Store
from .checksums import Json, seal, unseal
from .generation import MANIFEST, Generation, remove


@dataclass(frozen=True)
class Pointer:
    """The pointer to the generations in one folder of a store."""

    store: Store
    folder: str
    manifest_name: str = MANIFEST

    def position(self) -> int:
        """How many switches there have been. A switch is conditional on this number."""
        number = self._last_listed()
        # A listing may lag.
        while self.store.find(self._key(number + 1)) is not None:
            number += 1
        return number

    def generation(self, position: int) -> Generation:
        """The generation that a switch turned to, with its manifest checked."""
        switch = self._read(position)
        prefix = f"{self.folder}/{switch['generation']}"
        return Generation.open(self.store, prefix, switch["manifest"], self.manifest_name)

    def history(self) -> list[Json]:
        """Every switch, oldest first. One that is lost or can't be read has only its `number`, and `damaged`."""
        switches = []
        for number in range(1, self._last_listed() + 1):
            try:
                switch = self._read(number)
                switches.append({key: switch[key] for key in ("number", "ts", "action", "manifest", "generation")})
            except DamagedError:
                switches.append({"number": number, "damaged": True})
        return switches

    def switch(self, position: int, to: Generation, action: str, now: datetime, *, is_new: bool = False) -> bool:
        """Makes a generation active, unless the pointer has left `position`. Says whether the reply was lost.

        A generation that `is_new` is removed if another publisher has won.
        """
        key, target = self._key(position + 1), {"generation": to.manifest["generation"], "manifest": to.digest}
        data = seal({"number": position + 1, "id": secrets.token_hex(8), "ts": iso(now), "action": action, **target})
        try:
            self.store.create(key, data)
        except StoreError as error:
            if self._found(key, error) == data:
                return True
            if is_new:
                remove(self.store, to.prefix)
            raise ConflictError(
                f"{self.store.uri(key)}: another publisher switched first, and theirs stands. Run again to check it."
            ) from None
        return False

    def _found(self, key: str, error: StoreError) -> bytes:
        """The switch that stands where ours seemed to fail. Even "exists" may be about our own, retried write."""
        place = self.store.uri(key)
        try:
            found = self.store.find(key)
        except StoreError:
            raise StoreError(
                f"{place}: the store gave no clear reply and can't be asked, so it is unknown whether the switch was "
                f"made. Either generation is whole. Run again once the store answers. The cause: {error}"
            ) from error
        if found is None:
            raise StoreError(f"{place}: the switch was not made, and nothing has changed for readers. {error}")
        return found

    def _read(self, number: int) -> Json:
        place = self.store.uri(self._key(number))
        switch = unseal(self.store.find(self._key(number)) or b"", place)
        if switch.get("number") != number:
            raise DamagedError(f"{place} is damaged: it is a copy of another file.")
        return switch

    def _last_listed(self) -> int:
        names = (re.search(r"/(\d{8})\.json$", entry.key) for entry in self.store.entries(f"{self.folder}/_pointer"))
        return max((int(name[1]) for name in names if name), default=0)

    def _key(self, number: int) -> str:
        return f"{self.folder}/_pointer/{number:08d}.json"
