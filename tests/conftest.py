import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from lakes import _lived_in, lived  # noqa: F401
from listeners import mail, webhook  # noqa: F401
from servers import location, minio, moto  # noqa: F401
from sites import Site

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="sensorlake",
    AWS_SECRET_ACCESS_KEY="sensorlake-secret",
    AWS_DEFAULT_REGION="us-east-1",
    DAGSTER_DISABLE_TELEMETRY="1",
)
for name in ("SENSORLAKE_NOW", "SENSORLAKE_HMAC_KEY", "DAGSTER_HOME", "AWS_PROFILE", "FORCE_COLOR"):
    os.environ.pop(name, None)
for name in ("SENSORLAKE_ALERTS", "SENSORLAKE_WEBHOOK_URL"):
    os.environ.pop(name, None)

_ALWAYS = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, stateful_step_count=14, derandomize=True, **_ALWAYS)
settings.register_profile("long", max_examples=500, stateful_step_count=40, derandomize=False, **_ALWAYS)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


def pytest_collection_modifyitems(items):
    """The files with slow tests start first, so that no worker is left alone with one at the end."""
    slow = [item for item in items if item.get_closest_marker("slow")]
    first = sorted({item.path for item in slow}, key=lambda path: (path.stem != "test_up", path))
    items.sort(key=lambda item: first.index(item.path) if item.path in first else len(first))
    for item in () if os.environ.get("SENSORLAKE_TEST_ALL") == "1" else slow:
        item.add_marker(pytest.mark.skip(reason="it is slow; SENSORLAKE_TEST_ALL=1 runs it"))


def pytest_collection_finish():
    """The libraries live as long as the process, and looking for garbage among them takes a fifth of the time."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)
