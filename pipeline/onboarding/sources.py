"""Saying where files lie, and which device each comes from, in as few words as will do."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from glob import escape
from itertools import pairwise
from pathlib import Path

import polars as pl

from ..model.time import EPOCH, TICK
from ..store.inbox import Inbox
from .survey import Sample

_DATE = r"(?:19|20)\d\d[-_.]?[01]\d"
_BEFORE_DATE = r"([^/]+?)[-_ .]+(?:19|20)\d\d-?[01]\d[^/]*$"
_BEFORE_ANY_DATE = rf"(?:^|/)(?!{_DATE})([^/]+?)(?:(?:[-_ .]*|(?<=\d)h){_DATE}[^/]*|\.[^/]*)$"
_DATE_ALONE = rf"{_DATE}[-_ .T\d]*Z?"
_AFTER_DATE = r"(?:^|/)[-_.T\d]{6,}Z?[-_ ]([^/.]+)[^/]*$"
_STEM = r"([^/.]+)[^/]*$"
_FOLDER = r"([^/]+)/[^/]+$"
_MOST_EXCLUDED = 5


def key_of(path: Path, home: Path) -> str:
    """Relative where the file lies in or beside the project, so that the two can move together."""
    # `..` leads to the parent of where a link points.
    is_near = path.is_relative_to(home) or (path.is_relative_to(home.parent) and not home.is_symlink())
    key = Path(os.path.relpath(path, home)).as_posix() if is_near else path.as_posix()
    return path.as_posix() if key.startswith("~") else key


def globs_for(
    paths: Sequence[Path], home: Path, folders: Sequence[Path], harmless: Collection[Path]
) -> list[dict[str, str | list[str]]]:
    """The `path` and `exclude` of sources that read these files, later ones like them, and none but `harmless` others.

    A file that was named alone is read alone.
    """
    by_suffix = defaultdict(list)
    for path in paths:
        by_suffix[path.suffix].append(path)
    places: list[dict[str, str | list[str]]] = []
    for alike in by_suffix.values():
        keys = [key_of(path, home) for path in alike]
        allowed = {*keys, *(key_of(path, home) for path in harmless)}
        is_open = len(alike) > 1 or any(alike[0].is_relative_to(folder) for folder in folders)
        tried = []
        for glob in _candidates(keys) if is_open else ():
            matched = {entry.key for entry in Inbox(home, str(home / "lake")).entries(glob)}
            if matched >= set(keys):
                tried.append((sorted(matched - allowed), glob))
        others, glob = min(tried, key=lambda pair: len(pair[0]), default=(keys, ""))
        if not others:
            places.append({"path": glob})
        elif glob and len(others) < min(len(keys), _MOST_EXCLUDED + len(keys) // 10):
            places.append({"path": glob, "exclude": [escape(other) for other in others]})
        else:
            places += [{"path": escape(key)} for key in keys]
    return places


def _candidates(keys: Sequence[str]) -> list[str]:
    """Globs that match all the keys, the widest first."""
    parents, names = [key.rpartition("/")[0] for key in keys], [key.rpartition("/")[2] for key in keys]
    if len(set(parents)) == 1:
        folder = escape(parents[0]) + "/" * bool(parents[0])
    else:
        shared = shared_start([f"{parent}/" for parent in parents])
        folder = escape(shared[: shared.rfind("/") + 1]) + "**/"
        if folder == "/**/":
            return []
    suffix = escape("".join(Path(names[0]).suffixes[-1:]))
    # Digits that the names share are mostly those of a date, and tomorrow's file won't have them.
    start = re.sub(r"[-_.\d]*\d[-_.\d]*$", "", shared_start(names) if len(names) > 1 else Path(names[0]).stem)
    end = re.sub(r"^[-_.\d]*\d", "", shared_start([name[len(start) :][::-1] for name in names])[::-1])
    starts = ["", *(start[: sign.end()] for sign in re.finditer(r"[-_ .]", start)), start]
    patterns = [*(f"{escape(words)}*{suffix}" for words in starts), f"{escape(start)}*{escape(end)}"]
    # Without a suffix, a wildcard beside the settings would take them too.
    return [folder + pattern for pattern in dict.fromkeys(patterns) if pattern != "*" or folder not in ("", "**/")]


def shared_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (letter by letter is meant)


def sid_rule(samples: Sequence[Sample], home: Path) -> dict[str, str]:
    """For files that don't name their device: the first reading of their paths that keeps different devices apart."""
    keys = [key_of(sample.path, home) for sample in samples]
    if _are_numbered_parts(samples):
        stem = re.sub(r"[-_ .\d]*\d(T\d[-_.\d]*)?Z?$", "", samples[0].path.stem)
        return {"value": stem or samples[0].path.parent.name or "device"}
    dated = (_BEFORE_DATE, _BEFORE_ANY_DATE, _AFTER_DATE, _FOLDER, _STEM)
    for pattern in dated if any(map(_is_dated, samples)) else (_STEM, _FOLDER):
        sids = [sid_in(key, pattern) for key in keys]
        is_date = pattern in dated[:3] and any(re.fullmatch(_DATE_ALONE, sid or "") for sid in sids)
        if all(sids) and not is_date and not clash(samples, sids):
            return {"path": pattern}
    return {"path": r"([^/]+/[^/.]+)[^/]*$" if all("/" in key for key in keys) else "([^/]+)$"}


def sid_in(key: str, pattern: str) -> str | None:
    match = re.search(pattern, key)
    return match[1] if match and re.search(r"\w", match[1]) else None


def _is_dated(sample: Sample) -> bool:
    """A serial number may look like a date, but hardly like one in the years of the file's readings."""
    first, last = ((EPOCH + time // 1000 * TICK).year for time in (sample.first, sample.last))
    return any(first - 1 <= int(date[:4]) <= last + 1 for date in re.findall(f"(?=({_DATE}))", sample.path.name))


def _are_numbered_parts(samples: Sequence[Sample]) -> bool:
    """Such as LOG001 and LOG002, where each goes on where the last one stopped; or files named by their date alone."""
    stems = {(sample.path.parent, re.sub(r"\d+", "0", sample.path.name)) for sample in samples}
    if len(stems) > 1:
        return False
    if re.fullmatch(_DATE_ALONE, samples[0].path.stem) and _is_dated(samples[0]):
        return not clash(samples, ["one"] * len(samples))
    if len(samples) < 2 or _is_dated(samples[0]):
        return False
    ordered = sorted(samples, key=lambda sample: sample.first)
    step = max((s.steps["step"].sort()[len(s.steps) // 2] for s in samples if len(s.steps)), default=float("inf"))
    return all(0 < later.first - earlier.last <= 3 * step for earlier, later in pairwise(ordered))


def clash(samples: Sequence[Sample], sids: Sequence[str | None]) -> bool:
    """Whether files under one sid mostly disagree where they have the same times, as two devices would."""
    rows = pl.concat(
        sample.rows.unique("ts").with_columns(sid=pl.lit(sid)) for sample, sid in zip(samples, sids, strict=True)
    )
    shared = rows.group_by("sid", "ts").agg(n=pl.len(), differ=pl.col("mark").n_unique() > 1).filter(pl.col("n") > 1)
    return 2 * shared["differ"].sum() > shared.height
