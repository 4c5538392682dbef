"""A sensor data lake in which every number can say where it came from and why it changed.

The public names are the ones below, and those of `sensorlake.edge`, `sensorlake.assets` and `sensorlake.resources`.
The other modules are private, and may change in any release.
"""

from . import edge
from .api import Lake, files, open
from .api.publishing import verify_release
from .api.registry import Registry
from .api.starting import init
from .edge import deserialize, export_manifest, import_manifest, plan, serialize
from .model.errors import SensorlakeError, SettingsError, UsageError
from .model.version import VERSION as __version__
from .readers.inspection import inspect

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
