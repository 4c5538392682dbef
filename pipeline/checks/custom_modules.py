"""Finding and loading the modules that hold users' own checks.

The settings carry a digest of such a module, so editing it makes its verdicts stale, and a run uses the very code that
its settings name. Opening a project only reads the file; it is run when readings are refined.
"""

import hashlib
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

# By digest: the module's name, its file, the project's folder and the code.
_SEEN: dict[str, tuple[str, Path, Path, bytes]] = {}


def pin(module: str, home: Path) -> str:
    """The digest of a module in the project's folder, or else of an installed one."""
    path = _locate(module, home)
    if path is None:
        raise ValueError(f"there is no module `{module}`. Put {module.replace('.', '/')}.py beside sensorlake.yaml.")
    code = path.read_bytes()
    digest = hashlib.sha256(module.encode() + b"\0" + code).hexdigest()
    _SEEN[digest] = module, path, home, code
    return digest


def loaded(digest: str | None) -> ModuleType:
    if digest not in _SEEN:
        raise LookupError("its code has changed since the settings went on record")
    return _run(*_SEEN[digest])


@cache
def _run(name: str, path: Path, home: Path, code: bytes) -> ModuleType:
    # Under a name of its own, so that two projects in one process can each have a `checks.py`.
    module = ModuleType(f"{name}_{hashlib.sha256(code).hexdigest()[:12]}")
    module.__file__, module.__package__ = str(path), name if path.stem == "__init__" else name.rpartition(".")[0]
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(home))
    try:
        exec(compile(code, path, "exec"), module.__dict__)
    finally:
        sys.path.remove(str(home))
    return module


def _locate(module: str, home: Path) -> Path | None:
    top, *inner = module.split(".")
    for stem in (home.joinpath(top, *inner), *(Path(folder, *inner) for folder in _installed_folders(top))):
        for path in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
            if path.is_file():
                return path
    return None


def _installed_folders(top: str) -> list[str]:
    """Where an installed package, or a module without its suffix, lies. Nothing is imported."""
    spec = PathFinder.find_spec(top) or (None if top in sys.modules else find_spec(top))
    if spec is None:
        return []
    return list(spec.submodule_search_locations or [(spec.origin or "").removesuffix(".py")])
