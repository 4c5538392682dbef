"""Files that appear whole or not at all: each is written as a hidden draft, which then takes its place."""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole_file(path: Path, place: Callable[[Path, Path], None] = os.replace) -> Iterator[Path]:
    """A draft to write to. If the block ends well, `place` puts it at the path. Either way, no draft is left."""
    draft = path.with_name(draft_name())
    try:
        yield draft
        place(draft, path)
    finally:
        if os.path.exists(draft):
            draft.unlink(missing_ok=True)


def draft_name() -> str:
    """A name for a file that should last a moment. A sweep deletes those that a killed process left behind."""
    return f".{secrets.token_hex(8)}.tmp"


def is_draft(key: str) -> bool:
    return re.search(r"/\.[0-9a-f]{16}\.tmp$", key) is not None
