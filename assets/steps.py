"""What surrounds the work of a step: a note for `status`, and a failure that reads like a sentence."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from sensorlake.ledger.dataset import Dataset
from sensorlake.ledger.notes import RUN, attended, forget, notes
from sensorlake.model.errors import SensorlakeError
from sensorlake.records.settings import adopt
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened

from .group import Group
from .work import is_up_to_date


@contextmanager
def plain_failures() -> Iterator[None]:
    """Fails the step with the message of an error of ours, and without the calls that led to it."""
    try:
        yield
    except SensorlakeError as error:
        raise dg.Failure(str(error), allow_retries=False) from None


@contextmanager
def step(group: Group, lake: LakeResource, name: str) -> Iterator[Dataset]:
    """The dataset under today's settings. If the block fails or is killed, `status` says so until it has succeeded."""
    with plain_failures():
        dataset = opened(lake).dataset(group.dataset)
        try:
            with attended(dataset, name):
                try:
                    adopt(dataset)
                    yield dataset
                except dg.DagsterExecutionInterruptedError:
                    # Whoever cancels a run knows of it.
                    raise KeyboardInterrupt from None
                dataset.ledger.checkpoint()
        except KeyboardInterrupt:
            raise dg.DagsterExecutionInterruptedError from None
        failed = [note for note in notes(dataset) if note.step == RUN and note.has_failed]
        if failed and is_up_to_date(dataset):
            forget(dataset, failed)
