"""The verbs of the command line, for Python. Each module gives `Lake` one family of them."""

from pathlib import Path

from .approvals import ApprovalVerbs
from .corrections import CorrectionVerbs
from .deliveries import DeliveryVerbs
from .exports import SharingVerbs
from .maintenance import UpkeepVerbs
from .monitoring import ServiceVerbs
from .query import QueryVerbs
from .records import DeviceVerbs
from .releases import PublishingVerbs
from .suggestions import SuggestionVerbs


class Lake(
    DeliveryVerbs,
    QueryVerbs,
    DeviceVerbs,
    CorrectionVerbs,
    UpkeepVerbs,
    ServiceVerbs,
    PublishingVerbs,
    SharingVerbs,
    ApprovalVerbs,
    SuggestionVerbs,
):
    """A project: its settings, its inbox and its lake."""


def open(directory: str | Path = ".") -> Lake:
    """Opens the project whose `sensorlake.yaml` lies in this folder."""
    return Lake(directory)
