"""A sensor data lake in which every number can say where it came from and why it changed.

The public names are the ones below, and those of `sensorlake.edge`, `sensorlake.assets` and `sensorlake.resources`.
The other modules are private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .model.errors import SensorlakeError, SettingsError, UsageError
from .model.version import VERSION as __version__

if TYPE_CHECKING:
    from . import edge, files
    from .api import Lake, open
    from .api.init import init
    from .api.registry import Registry
    from .api.releases import verify_release
    from .edge import deserialize, export_manifest, import_manifest, plan, serialize
    from .readers.inspection import inspect

# Imported on first use, so that the program can set up its process before polars is loaded.
_MODULES = ("edge", "files")
_HOMES = {
    **dict.fromkeys(("Lake", "open"), "api"),
    **dict.fromkeys(("deserialize", "export_manifest", "import_manifest", "plan", "serialize"), "edge"),
    "Registry": "api.registry",
    "init": "api.init",
    "inspect": "readers.inspection",
    "verify_release": "api.releases",
}

__all__ = [
    "Lake",
    "Registry",
    "SensorlakeError",
    "SettingsError",
    "UsageError",
    "__version__",
    "deserialize",
    "edge",
    "export_manifest",
    "files",
    "import_manifest",
    "init",
    "inspect",
    "open",
    "plan",
    "serialize",
    "verify_release",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name in _HOMES:
            return getattr(import_module(f".{_HOMES[name]}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
