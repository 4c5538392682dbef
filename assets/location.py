"""The code location of `sensorlake up`: the project that `SENSORLAKE_PROJECT` names.

Dagster loads it for each run and each reload. Were that to fail on a typo, every sensor would stop until the next
reload, so the last settings that could be read stand in. They only shape the UI: runs and sensors read the file.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import dagster as dg

from sensorlake.ledger.snapshot import parse_settings
from sensorlake.model.errors import StoreError, UsageError
from sensorlake.resources import LakeResource
from sensorlake.resources.lake import opened
from sensorlake.store import LocalStore

from .definitions import definitions_of
from .launch.home import home_of
from .registry import References, declared_in
from .ticks import tell

_KEPT = "datasets.json"


def _load(directory: Path) -> dg.Definitions:
    lake, home, references = LakeResource(directory=str(directory)), LocalStore(home_of(directory)), References()
    try:
        references = declared_in(directory)
        datasets = opened(lake).settings.datasets
        # A full disk must not keep the job that frees it from starting.
        with suppress(StoreError):
            home.replace(_KEPT, json.dumps({name: each.stored() for name, each in datasets.items()}).encode())
    except UsageError as error:
        if (kept := home.find(_KEPT)) is None:
            raise
        tell(error)
        datasets = {name: parse_settings(json.dumps(stored)) for name, stored in json.loads(kept).items()}
    return definitions_of(lake, datasets, references)


defs = _load(Path(os.environ.get("SENSORLAKE_PROJECT", ".")).resolve())
