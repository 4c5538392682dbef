"""The code location of `dagster dev` in the checkout: a simulated network, which the sensors then take in."""

from datetime import UTC, datetime
from pathlib import Path

from sensorlake.onboarding.simulation import Network
from sensorlake.settings import FILE_NAME

from .definitions import build_definitions

_FOLDER = Path("build/example")
if not (_FOLDER / FILE_NAME).exists():
    _network = Network(_FOLDER, datetime.now(UTC))
    _network.write_settings()
    _network.deliver(_network.now)

defs = build_definitions(_FOLDER)
