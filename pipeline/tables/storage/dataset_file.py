"""`dataset.json`: the dataset's manifest, for readers who have only the files. It is a cache of the ledger."""

from ...ledger.dataset import Dataset
from ...model.ids import sha256
from . import manifests

FILE_NAME = "dataset.json"
_SEAL = b',\n "sha256": "'


def describe(dataset: Dataset) -> None:
    """Writes the file if it is missing, damaged or out of date."""
    content = manifests.of_dataset(dataset.head()).encode().removesuffix(b"\n}\n")
    key, data = f"{dataset.ledger.prefix}/{FILE_NAME}", _sealed(content)
    if dataset.store.find(key) != data:
        dataset.store.replace(key, data)


def is_intact(data: bytes) -> bool:
    return data == _sealed(data.rpartition(_SEAL)[0])


def _sealed(content: bytes) -> bytes:
    """The last field is the hash of all that comes before it."""
    return content + _SEAL + sha256(content).encode() + b'"\n}\n'
