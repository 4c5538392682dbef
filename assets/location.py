"""The code location of `sensorlake up`: the project that `SENSORLAKE_PROJECT` names."""

import os

from .definitions import build_definitions

defs = build_definitions(os.environ.get("SENSORLAKE_PROJECT", "."))
