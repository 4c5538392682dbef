"""The checks by the names that settings give them."""

from collections.abc import Iterator
from datetime import timedelta

from pydantic import ValidationError

from ..model.errors import nearest
from ..model.reach import Reach
from ..settings import Channel, DatasetSettings, Problem
from .base import Check
from .flat_line import FlatLine
from .range import Range
from .rate_of_change import RateOfChange
from .spike import Spike

CHECKS: dict[str, type[Check]] = {
    "range": Range,
    "spike": Spike,
    "rate_of_change": RateOfChange,
    "flat_line": FlatLine,
}


def checks_of(channel: Channel) -> dict[str, Check]:
    return {name: CHECKS[name].model_validate(options) for name, options in channel.checks.items()}


def reach_of(settings: DatasetSettings, max_gap: timedelta) -> Reach:
    """How far a refined reading looks."""
    channels = settings.channels.values()
    return Reach.widest(check.reach(max_gap) for channel in channels for check in checks_of(channel).values())


def vet(settings: DatasetSettings) -> Iterator[Problem]:
    """What is wrong with a dataset's checks."""
    for name, channel in settings.channels.items():
        for check, options in channel.checks.items():
            place = ("channels", name, "checks", check)
            if check not in CHECKS:
                yield place, f"unknown check `{check}`. {nearest(check, CHECKS)}"
            elif channel.kind == "text":
                yield place, "this check needs numbers, and the channel is text. Remove one or the other."
            else:
                try:
                    CHECKS[check].model_validate(options)
                except ValidationError as error:
                    yield place, error
