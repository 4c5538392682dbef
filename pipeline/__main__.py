"""The `sensorlake` program. It sets up its process, as a library may not, and then runs the command."""

import ctypes
import gc
import io
import os
import sys

# Options of glibc's `mallopt`, each with the variable by which a user may have set it. The thresholds are those that
# glibc reaches by itself once it has freed a large array. Below them, numpy's arrays are reused, not faulted in anew.
_MALLOC = {"MALLOC_ARENA_MAX": (-8, 1), "MALLOC_MMAP_THRESHOLD_": (-3, 2**25), "MALLOC_TRIM_THRESHOLD_": (-1, 2**26)}


def main() -> None:
    # Nothing here multiplies matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # polars would hand freed memory back within half a second, only to fault it in again for the next stage.
    # And with an arena per thread, what one thread has freed is of no use to the others.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:3000,muzzy_decay_ms:0,narenas:1,oversize_threshold:0")
    _set_up_malloc()
    # A third allocator would hold on to its own share.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Huge pages, where the kernel offers them, save more than half of all page faults.
    os.environ.setdefault("POLARS_THP", "1")
    # Else pydantic searches all installed packages for its plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # A console or a pipe may have a code page that lacks some of a sid's letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Modules live as long as the process, so looking for garbage among them is wasted time.
    gc.disable()
    from . import cli

    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    try:
        cli.main()
    finally:
        gc.freeze()


def _set_up_malloc() -> None:
    """The same for the C library's allocator, which numpy and pyarrow use. Only glibc has these settings."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for variable, option in _MALLOC.items():
            if variable not in os.environ:
                mallopt(*option)


if __name__ == "__main__":
    main()
