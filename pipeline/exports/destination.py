"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..model.errors import SensorlakeError, UsageError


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
    # A link stays a link, and a pipe or device, such as /dev/stdout, is written to and never replaced.
    is_stream = path.exists() and not path.is_file()
    target = path if is_stream else path.resolve()
    draft = path if is_stream else target.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not is_stream:
            draft.touch()
        yield draft
        if not is_stream:
            os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SensorlakeError(f"{path} can't be written: {error.strerror or error}. Name another with -o.") from error
    finally:
        if not is_stream and os.path.exists(draft):
            draft.unlink()
