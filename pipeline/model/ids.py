"""Public ids. In the ledger each is a plain sequence number, which is also its rank."""

import hashlib
import re
from dataclasses import dataclass

import polars as pl

from .errors import UsageError


@dataclass(frozen=True)
class IdKind:
    """Spells the ids of one kind of record, such as `d0000017`."""

    noun: str
    prefix: str

    def spell(self, number: int) -> str:
        return f"{self.prefix}{number:07d}"

    def column(self, name: str) -> pl.Expr:
        return (pl.lit(self.prefix) + pl.col(name).cast(pl.String).str.zfill(7)).alias(f"{self.noun}_id")

    def parse(self, text: str | int) -> int:
        if match := re.fullmatch(rf"{self.prefix}?(\d{{1,18}})", str(text).strip()):
            return int(match[1])
        raise UsageError(f"`{text}` is no {self.noun} id. They look like {self.spell(17)}.")


APPROVAL = IdKind("approval", "p")
DELIVERY = IdKind("delivery", "d")
AMENDMENT = IdKind("amendment", "a")
EVENT = IdKind("event", "e")
CORRECTION = IdKind("correction", "c")
VISIT = IdKind("visit", "v")


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()
