"""Bytes read, files written and memory held follow what is touched."""

import tempfile
from pathlib import Path

from . import growth, one_device, streaming, threshold


def main() -> None:
    for part in (one_device, threshold, growth, streaming):
        with tempfile.TemporaryDirectory() as scratch:
            part.main(Path(scratch))
