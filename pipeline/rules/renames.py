"""Which channels of earlier settings go on under another name. Settings come here as a commit keeps them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Channels = Mapping[str, Mapping[str, Any]]
# The new name, by the old.
Renames = dict[str, str]


def renames(history: Iterable[Channels]) -> Iterator[Renames]:
    """What each of these settings renames: as `was` says, or where a new channel is plainly one that has gone."""
    before: Channels = {}
    gone: dict[str, Mapping[str, Any]] = {}
    for now in history:
        gone = {name: channel for name, channel in (gone | dict(before)).items() if name not in now}
        found = {old: new for new, channel in now.items() for old in channel.get("was", ()) if old in gone}
        added = [name for name in now if name not in before and name not in found.values()]
        while pair := _plain_pair({old: gone[old] for old in gone if old not in found}, now, added, found):
            found[pair[0]] = pair[1]
            added.remove(pair[1])
        before, gone = now, {name: channel for name, channel in gone.items() if name not in found}
        yield found


def chained(steps: Iterable[Renames]) -> Renames:
    """The renames of several settings, one after the other."""
    whole: Renames = {}
    for step in steps:
        whole = step | {old: step.get(new, new) for old, new in whole.items()}
    return {old: new for old, new in whole.items() if old != new}


def _plain_pair(gone: Channels, now: Channels, added: list[str], known: Renames) -> tuple[str, str] | None:
    """A channel that has gone and one that has come, if each is the other's only match."""
    pairs = [(old, new) for old in gone for new in added if _is_same(old, gone[old], new, now[new], known)]
    olds, news = [old for old, _ in pairs], [new for _, new in pairs]
    return next(((old, new) for old, new in pairs if olds.count(old) == news.count(new) == 1), None)


def _is_same(old: str, was: Mapping[str, Any], new: str, now: Mapping[str, Any], known: Renames) -> bool:
    if any(was.get(key) != now.get(key) for key in ("unit", "source_unit", "kind", "derive", "rating")):
        return False
    if was["derive"] or was.get("rating") or was["corrects"] or now["corrects"]:
        return bool(known.get(was["corrects"], was["corrects"]) == now["corrects"])
    return bool(_headers(old, was) & _headers(new, now))


def _headers(name: str, channel: Mapping[str, Any]) -> set[str]:
    return {header.casefold() for header in channel["from"] or [name, *channel.get("was", ())]}
