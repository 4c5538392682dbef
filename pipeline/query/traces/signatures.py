"""Who answers for a derivation, a correction or a rating in the settings.

Anyone who edits the file can leave another's name standing beside the change. So the name counts only for the entry
as it first came; for a later change, only the signature of the commit that put it in force does.
"""

from typing import Any

from ...ledger import Snapshot
from ...ledger.snapshot import parse_settings
from ...settings import Channel
from ...settings.computed import Correction, Derivation
from ...settings.rating import Curve, Shift
from ...tables.names import renamed_since

Entry = Derivation | Correction | Curve | Shift


def entries_of(channel: Channel) -> list[Entry]:
    if channel.rating:
        return [*channel.rating.curves, *(shift for curve in channel.rating.curves for shift in curve.shifts)]
    return [channel.derive] if channel.derive else list(channel.corrections)


def credit(snapshot: Snapshot, channel: str, entry: Entry) -> dict[str, Any]:
    """`by` and `reason`, the `commit` since which the entry is as it is, who `signed` that, and if it `is_change`."""
    commit, is_change = _since(snapshot, channel, entry)
    header = snapshot.commit(commit).header
    words = header if is_change else {"by": entry.by, "reason": entry.reason}
    return {
        "by": words["by"],
        "reason": words["reason"],
        "commit": commit,
        "signed": header["by"],
        "is_change": is_change,
    }


def signers(snapshot: Snapshot, channel: str, entry: Entry) -> set[str]:
    """All who may have had a hand in it."""
    return set(filter(None, (entry.by, credit(snapshot, channel, entry)["signed"])))


def in_words(entry: dict[str, Any]) -> str:
    """What follows an entry that has its `credit`."""
    signed = "".join(f"{lead}{entry[key]}" for lead, key in ((" by ", "by"), (": ", "reason")) if entry.get(key))
    if entry["is_change"]:
        return f", changed in commit {entry['commit']}{signed if entry['signed'] else ', which nobody signed'}"
    vouched = f"put in force by {entry['signed']}" if entry["signed"] else "as the settings say; unsigned"
    return (
        f"{',' * bool(entry['by'])}{signed} ({vouched} in commit {entry['commit']})"
        if signed or entry["signed"]
        else ""
    )


def _since(snapshot: Snapshot, channel: str, entry: Entry) -> tuple[int, bool]:
    """It is a change if it took the place of an entry with the same name beside it."""
    since, later, entry = 0, list[Entry](), _own(entry)
    for commit, stored in reversed(snapshot.log("settings")["commit", "settings"].rows()):
        names, channels = renamed_since(snapshot, commit), parse_settings(stored).channels
        then = next((each for name, each in channels.items() if names.get(name, name) == channel), None)
        entries = [_own(each) for each in entries_of(then) if type(each) is type(entry)] if then else []
        if entry not in entries:
            return since, any(each.by == entry.by and each not in later for each in entries)
        since, later = commit, entries
    return since, False


def _own(entry: Entry) -> Entry:
    """A curve's shifts are signed apart."""
    return entry.model_copy(update={"shifts": ()}) if isinstance(entry, Curve) else entry
