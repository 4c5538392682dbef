"""The loggers' files. They are listed and read, and never moved, changed or deleted."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from ..model.errors import MissingError, StoreError
from .base import LAKE_FOLDERS, Entry
from .bucket import SCHEME, locate
from .paths import native
from .remote_inbox import RemoteInbox

_LOG = logging.getLogger(__name__)
# By folder, why it could not be listed.
Unlisted = dict[str, StoreError]


class Inbox:
    """Files by glob. A file's key is its path as the glob spells it, so a project can move with its inbox."""

    def __init__(self, base: Path, lake: str | None = None) -> None:
        self._base, self._lake, self._remote = base, lake, RemoteInbox()

    def entries(self, glob: str, exclude: Sequence[str] = (), unlisted: Unlisted | None = None) -> list[Entry]:
        """The files that match. As in a shell, a wildcard passes over names that start with a dot.

        Each folder that can't be listed is put in `unlisted`, with the cause and the remedy.
        """
        glob = _plain(glob)
        wanted, unwanted = glob_pattern(glob), [glob_pattern(other) for other in exclude]
        fixed = re.split(r"[*?\[]", glob, maxsplit=1)[0]
        folder = fixed[: fixed.rfind("/") + 1]
        depth = 64 if "**" in glob else glob[len(folder) :].count("/")
        failed: Unlisted = {}
        if glob.startswith(SCHEME):
            found = list(self._list(glob, fixed, depth, wanted, failed))
        else:
            found = list(self._walk(folder, depth, wanted, failed))
        for place, problem in failed.items():
            is_excluded = any(pattern.fullmatch(f"{place}*") for pattern in unwanted)
            if unlisted is not None and (len(place) <= len(fixed) or _leads_into(glob, place)) and not is_excluded:
                unlisted[place] = problem
        return [entry for entry in found if not any(pattern.fullmatch(entry.key) for pattern in unwanted)]

    def look(self, key: str) -> Entry:
        """The file as it is now. Like `open`, this raises `OSError` if it can't be reached."""
        if key.startswith(SCHEME):
            return self._remote.look(key)
        status = os.stat(native(self._base / key))
        return Entry(key, status.st_size, status.st_mtime_ns)

    def open(self, key: str) -> BinaryIO:
        _LOG.info("Reading %s", key)
        return self._remote.open(key) if key.startswith(SCHEME) else open(native(self._base / key), "rb")

    def _list(self, glob: str, fixed: str, depth: int, wanted: re.Pattern[str], failed: Unlisted) -> Iterator[Entry]:
        locate(glob)
        # The inbox may lie inside the lake's prefix, but a wildcard never leads into the lake's own folders.
        folders = (f"{self._lake}/{folder}/" for folder in LAKE_FOLDERS)
        own = tuple(folder for folder in folders if not fixed.startswith(folder))
        try:
            for entry in self._remote.entries(fixed, deep=depth > 0):
                if wanted.fullmatch(entry.key) and not entry.key.startswith(own):
                    yield entry
        except StoreError as error:
            failed[fixed] = error

    def _walk(
        self, folder: str, depth: int, wanted: re.Pattern[str], failed: Unlisted, *, is_top: bool = True
    ) -> Iterator[Entry]:
        path = os.path.abspath(self._base / folder)
        try:
            items = [] if path == self._lake else list(os.scandir(native(path)))
        except OSError as error:
            # The logger software may remove a folder, or a file, between the listing and the look at it.
            if not isinstance(error, FileNotFoundError):
                failed[folder] = StoreError(
                    f"{path} can't be listed: {error.strerror}. Mend that, or `exclude` it in the source."
                )
            elif is_top:
                failed[folder] = MissingError(
                    f"The folder {path} is missing. Mount or make it, or mend the source's `path`."
                )
            return
        for item in items:
            key = folder + item.name
            try:
                if item.is_dir():
                    if depth and not (item.is_symlink() and Path(path).resolve().is_relative_to(Path(item).resolve())):
                        yield from self._walk(f"{key}/", depth - 1, wanted, failed, is_top=False)
                elif wanted.fullmatch(key) and item.is_file():
                    # Windows updates the size in a folder's entry only once the logger has closed the file.
                    status = os.stat(item.path)
                    yield Entry(key, status.st_size, status.st_mtime_ns)
            except FileNotFoundError:
                continue
            except OSError as error:
                failed[folder] = StoreError(f"{path} can't be listed: {item.name}: {error.strerror}. Mend that.")


def glob_pattern(glob: str) -> re.Pattern[str]:
    """A glob as a regular expression: `*` stays within a folder, and `**` crosses any number."""
    tokens = {"**/": r"(?:[^/.][^/]*/)*", "**": r"(?:[^/.][^/]*/)*[^/.][^/]*", "*": "[^/]*", "?": "[^/]"}
    glob, parts = _plain(glob), []
    for match in re.finditer(r"\*\*/|\*\*|\*|\?|\[!?[^\]]+\]|.", glob):
        token, leads = match[0], match.start() == 0 or glob[match.start() - 1] == "/"
        if token in tokens:
            parts.append((r"(?!\.)" if leads and token != "**/" else "") + tokens[token])
        elif len(token) > 1:
            inner = token[1:-1].replace("\\", r"\\").replace("[", r"\[").replace("^", r"\^")
            parts.append(f"[^{inner[1:]}]" if inner[0] == "!" and inner[1:] else f"[{inner}]")
        else:
            parts.append(re.escape(token))
    return re.compile("".join(parts))


def may_meet(one: str, other: str) -> bool:
    """False if no path can match both globs, as what stands before or after their wildcards shows."""
    ours, theirs = (re.split(r"\*\*/|[*?\[\]]", _plain(glob)) for glob in (one, other))
    starts, ends = sorted([ours[0], theirs[0]], key=len), sorted([ours[-1], theirs[-1]], key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])


def _leads_into(glob: str, folder: str) -> bool:
    leading = "/".join(glob.split("/")[: folder.count("/")])
    return bool(glob_pattern(re.sub(r"(?<=\*\*).*", "", leading) + "/").fullmatch(folder))


def _plain(glob: str) -> str:
    """A path as Windows spells it means the same everywhere, so that a project can move between systems."""
    glob = os.path.expanduser(glob)
    return (glob if "://" in glob else glob.replace("\\", "/")).removeprefix("./")
