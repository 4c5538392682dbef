"""The file that `-o` names."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..model.errors import SensorlakeError, UsageError
from ..store.drafts import whole_file

# Whoever names a file so expects that format in it. Any other suffix, such as .tmp or .2026, promises nothing.
_OF_TABLES = (".csv", ".json", ".jsonl", ".parquet", ".xls", ".xlsx", ".ods", ".nc", ".xml", ".gz", ".zip")
_OF_DOCUMENTS = (".html", ".htm", ".pdf", ".doc", ".docx", ".odt", ".pptx", ".png", ".svg", ".jpg", ".jpeg", ".gif")


def refuse_other_format(path: Path, written: Container[str], remedy: str) -> None:
    """Fails if the file's suffix promises a format that is not among those `written`."""
    if (suffix := path.suffix.lower()) in (*_OF_TABLES, *_OF_DOCUMENTS) and suffix not in written:
        raise UsageError(f"{path}: this command writes no {suffix} files. {remedy}")


def local(output: str | Path | None, default: Path) -> Path:
    """The file that `-o` names. For a folder, it is the file of the default's name in there."""
    if output is None:
        return default
    if "://" in str(output) or str(output) == "-":
        raise UsageError(f"-o takes a file or a folder on this machine, not `{output}`. Write there, then copy it.")
    path = Path(output).expanduser().absolute()
    return path / default.name if path.is_dir() or str(output).endswith(("/", os.sep)) else path


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A file to write to, which takes the path's place once the block has ended well."""
    try:
        # A link stays a link, and a pipe or device, such as /dev/stdout, is written to and never replaced.
        if path.exists() and not path.is_file():
            yield path
            return
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path.resolve()) as draft:
            draft.touch()
            yield draft
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SensorlakeError(f"{path} can't be written: {error.strerror or error}. Name another with -o.") from error
