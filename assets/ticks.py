"""A sensor's tick, in which one dataset's trouble is a reason to skip that dataset alone."""

import sys
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

import dagster as dg

from sensorlake.ledger.dataset import Dataset
from sensorlake.model.errors import SensorlakeError
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from .group import Group

Tick = list[dg.RunRequest] | dg.SkipReason
# The runs to start, and the reasons for starting none.
Answers = Iterable[dg.RunRequest | str]
# All are on from the start, and schedules go by UTC.
sensor = partial(dg.sensor, default_status=dg.DefaultSensorStatus.RUNNING)
schedule = partial(dg.schedule, execution_timezone="UTC", default_status=dg.DefaultScheduleStatus.RUNNING)


def tick(groups: Sequence[Group], lake: LakeResource, look: Callable[[Group, Dataset], Answers]) -> Tick:
    requests, reasons = [], []
    for group in groups:
        try:
            for answer in look(group, opened(lake).dataset(group.dataset)):
                if isinstance(answer, str):
                    reasons.append(f"{group.dataset}: {answer}")
                else:
                    requests.append(answer)
        except Exception as error:
            reasons.append(f"{group.dataset}: {cause_of(error)}")
    return requests or dg.SkipReason(" ".join(reasons) or "There is nothing to do.")


def cause_of(error: Exception) -> str:
    """The error in a sentence. The terminal is told of it too."""
    tell(error)
    return str(error) if isinstance(error, SensorlakeError) else f"{type(error).__name__}: {error}"


def tell(error: Exception) -> None:
    """Prints an error once an hour, however many ticks meet it. Only one that we didn't foresee has a traceback."""
    message = str(error) if isinstance(error, SensorlakeError) else "".join(traceback.format_exception(error))
    _tell_once(message, int(time.time() // 3600))


@lru_cache
def _tell_once(message: str, hour: int) -> None:
    print(message, file=sys.stderr, flush=True)
