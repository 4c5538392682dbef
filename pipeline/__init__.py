"""A sensor data lake in which every number can say where it came from and why it changed.

The public names are the ones below, and those of `sensorlake.assets` and `sensorlake.resources`. The other modules
are private, and may change in any release.
"""

from .api import Lake, files, open
from .api.publishing import verify_release
from .api.registry import Registry
from .model.errors import SensorlakeError, SettingsError, UsageError
from .model.version import VERSION as __version__

__all__ = [
    "Lake",
    "Registry",
    "SensorlakeError",
    "SettingsError",
    "UsageError",
    "__version__",
    "files",
    "open",
    "verify_release",
]
