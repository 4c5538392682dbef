"""The loggers' files. They are listed and read, and never moved, changed or deleted."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from .base import LAKE_FOLDERS, Entry
from .bucket import SCHEME, locate
from .remote_inbox import RemoteInbox

_LOG = logging.getLogger(__name__)


class Inbox:
    """Files by glob. A file's key is its path as the glob spells it, so a project can move with its inbox."""

    def __init__(self, base: Path, lake: str | None = None) -> None:
        self._base, self._lake, self._remote = base, lake, RemoteInbox()

    def entries(self, glob: str, exclude: Sequence[str] = ()) -> list[Entry]:
        """The files that match. As in a shell, a wildcard passes over names that start with a dot."""
        glob = _plain(glob)
        wanted, unwanted = glob_pattern(glob), [glob_pattern(other) for other in exclude]
        fixed = re.split(r"[*?\[]", glob, maxsplit=1)[0]
        folder = fixed[: fixed.rfind("/") + 1]
        depth = 64 if "**" in glob else glob[len(folder) :].count("/")
        found = self._list(glob, fixed, depth, wanted) if glob.startswith(SCHEME) else self._walk(folder, depth, wanted)
        return [entry for entry in found if not any(pattern.fullmatch(entry.key) for pattern in unwanted)]

    def look(self, key: str) -> Entry:
        """The file as it is now. Like `open`, this raises `OSError` if it can't be reached."""
        if key.startswith(SCHEME):
            return self._remote.look(key)
        status = os.stat(self._base / key)
        return Entry(key, status.st_size, status.st_mtime_ns)

    def open(self, key: str) -> BinaryIO:
        _LOG.info("Reading %s", key)
        return self._remote.open(key) if key.startswith(SCHEME) else open(self._base / key, "rb")

    def _list(self, glob: str, fixed: str, depth: int, wanted: re.Pattern[str]) -> Iterator[Entry]:
        locate(glob)
        # The inbox may lie inside the lake's prefix, but a wildcard never leads into the lake's own folders.
        folders = (f"{self._lake}/{folder}/" for folder in LAKE_FOLDERS)
        own = tuple(folder for folder in folders if not fixed.startswith(folder))
        for entry in self._remote.entries(fixed, deep=depth > 0):
            if wanted.fullmatch(entry.key) and not entry.key.startswith(own):
                yield entry

    def _walk(self, folder: str, depth: int, wanted: re.Pattern[str]) -> Iterator[Entry]:
        path = os.path.abspath(self._base / folder)
        if path == self._lake or not os.path.isdir(path):
            return
        for item in list(os.scandir(path)):
            key = folder + item.name
            # The logger software may remove a file between the listing and the look at it.
            with suppress(FileNotFoundError):
                if item.is_dir():
                    if depth and not (item.is_symlink() and Path(path).resolve().is_relative_to(Path(item).resolve())):
                        yield from self._walk(f"{key}/", depth - 1, wanted)
                elif wanted.fullmatch(key) and item.is_file():
                    status = item.stat()
                    yield Entry(key, status.st_size, status.st_mtime_ns)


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


def _plain(glob: str) -> str:
    return os.path.expanduser(glob).removeprefix("./")
