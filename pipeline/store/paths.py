"""Paths as the system wants them."""

import ntpath
import os


def native(path: str | os.PathLike[str]) -> str:
    """The absolute path. An object's name alone has over 100 characters, so on Windows it is a long one."""
    return extended(os.path.abspath(path)) if os.name == "nt" else os.path.abspath(path)


def extended(path: str) -> str:
    """An absolute Windows path in the form that may have more than 260 characters."""
    path = ntpath.normpath(path)
    if path.startswith("\\\\?\\"):
        return path
    return f"\\\\?\\UNC{path[1:]}" if path.startswith("\\\\") else f"\\\\?\\{path}"
