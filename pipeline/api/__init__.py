"""The verbs of the command line, for Python. Each module gives `Lake` one family of them."""

from pathlib import Path

from .deliveries import DeliveryVerbs
from .devices import DeviceVerbs
from .publishing import PublishingVerbs
from .queries import QueryVerbs
from .service import ServiceVerbs
from .sharing import SharingVerbs
from .upkeep import UpkeepVerbs


class Lake(DeliveryVerbs, QueryVerbs, DeviceVerbs, UpkeepVerbs, ServiceVerbs, PublishingVerbs, SharingVerbs):
    """A project: its settings, its inbox and its lake."""


def open(directory: str | Path = ".") -> Lake:
    """Opens the project whose `sensorlake.yaml` lies in this folder."""
    return Lake(directory)
