"""The summaries that a checkpoint keeps, so that work costs the same at any age. Each lies beside its rule."""

from . import deliveries, devices, profiles, raw, staleness, windows
from .storage import small_objects

SUMMARIES = (
    devices.PRESENCE,
    raw.SIZES,
    raw.AMENDED,
    staleness.CHANGES,
    staleness.COMPUTED,
    windows.FROZEN_ABSENCES,
    windows.HELD,
    profiles.SPELLS,
    profiles.PIECES,
    profiles.FIRST_FLAGGED,
    deliveries.TELLING,
    deliveries.DOUBTFUL,
    deliveries.SERIALS,
    small_objects.ACCOMPANIED,
    small_objects.LIVE,
)
