"""Users' names as Dagster allows them: ASCII letters, digits and underscores."""

import re
from collections.abc import Hashable, Mapping
from typing import TypeVar

from sensorlake.model.ids import sha256

_T = TypeVar("_T", bound=Hashable)


def distinct(wanted: Mapping[_T, str]) -> dict[_T, str]:
    """A different name for each thing. Of several that would share one, each that had to change gets a suffix."""
    sharing: dict[str, list[_T]] = {}
    for thing, name in wanted.items():
        sharing.setdefault(re.sub("[^A-Za-z0-9]", "_", name), []).append(thing)
    found = {}
    for plain, things in sharing.items():
        keepers = [thing for thing in things if wanted[thing] == plain] or things
        for thing in things:
            found[thing] = plain if keepers == [thing] else f"{plain}_{sha256(repr(thing).encode())[:6]}"
    return {thing: found[thing] for thing in wanted}
