"""SenML (RFC 8428): packs of records that inherit a base name, time, unit and value."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import polars as pl

from ...model.errors import UnreadableError
from ..cells import Fault, numbered, widened
from ..limits import check_name
from ..table import UNIX_TIME, Table
from .nesting import Record, as_text

_BASES = ("bn", "bt", "bu", "bv", "bs", "bver")
_VALUES = ("v", "vs", "vb", "vd", "s")
_LABELS = {*_BASES, *_VALUES, "n", "u", "t", "ut"}
# Smaller times count from the moment of sending, which a file doesn't record.
_FIRST_ABSOLUTE, _LAST_TIME = 2**28, 2**33
_UNITS = {"Cel": "degC", "%RH": "percent", "%EL": "percent", "/": "1", "lat": "degree", "lon": "degree"}
# The standard makes a bare `%` a ratio from 0 to 1, like `/`.
_UNITS |= {"%": "1", "/100": "percent", "/1000": "permille", "C": "coulomb", "F": "farad"}
_LONG = {"line": pl.Int64, "device": pl.String, "time": pl.String, "name": pl.String, "value": pl.String}


def is_pack(document: Any) -> bool:
    """Records that have only `t` and `v` are too common outside SenML to be taken for it."""
    if not (isinstance(document, list) and document and isinstance(first := document[0], dict)):
        return False
    return bool({"n", *_BASES} & first.keys()) and 2 * len(first.keys() & _LABELS) > len(first)


def decode(packs: Sequence[tuple[int | None, list[Any]]], strays: Sequence[Fault] = ()) -> Table:
    """A row per device and time, and a column per name. A pack without a line has its records numbered."""
    rows, faults, units = [], [], dict[str, str]()
    for line, pack in packs:
        base: Record = {}
        for number, record in enumerate(pack, 1):
            try:
                if not isinstance(record, dict):
                    raise ValueError("this is no SenML record")
                base |= {label: record[label] for label in _BASES if label in record}
                if record.keys() & _VALUES or not record.keys() & _BASES:
                    rows += [(line or number, *row) for row in _resolved(record, base, units)]
            except ValueError as error:
                faults.append((line or number, as_text(record) or "", str(error)))
    frame, lines = widened(pl.DataFrame(rows, schema=_LONG, orient="row"))
    sid = "device" if frame["device"].count() else None
    frame = frame if sid else frame.drop("device")
    units |= {"time": UNIX_TIME}
    return Table(numbered(frame, lines, [*faults, *strays]), units, time=("time",), sid=sid, format="SenML")


def _resolved(record: Record, base: Record, units: dict[str, str]) -> list[tuple[str | None, str, str, str | None]]:
    """The device, time, name and value of a record, and of its sum if it has both."""
    if unknown := [label for label in map(str, record) if label.endswith("_")]:
        raise ValueError(f"the SenML field `{unknown[0]}` must be understood, and is not known")
    time = _sum(base.get("bt", 0), record.get("t", 0))
    if not _FIRST_ABSOLUTE <= time < _LAST_TIME:
        raise ValueError("the record has no absolute time: SenML needs `bt` or `t` in seconds since 1970")
    unit = as_text(record.get("u", base.get("bu")))
    check_name(unit or "")
    device, name = _split(as_text(base.get("bn")) or "", as_text(record.get("n")) or "", unit)
    texts = [as_text(record[label]) for label in ("vs", "vb", "vd") if label in record]
    values = {name: texts[0]} if texts else {}
    if "v" in record:
        values[name] = None if record["v"] is None else str(_sum(base.get("bv", 0), record["v"]))
    if "s" in record:
        values[f"{name}_sum"] = str(_sum(base.get("bs", 0), record["s"]))
    if not values:
        raise ValueError("the SenML record has no value")
    if unit and name in values and units.setdefault(name, spelled := _UNITS.get(unit, unit)) != spelled:
        raise UnreadableError(f"it gives `{name}` both in {units[name]} and in {spelled}. Send them under two names.")
    return [(device, format(time.normalize(), "f"), key, value) for key, value in values.items()]


def _split(base_name: str, name: str, unit: str | None) -> tuple[str | None, str]:
    """The device and the quantity. Where one name serves for several quantities, their units tell them apart."""
    base_name, name = base_name.strip(), name.strip()
    check_name(whole := base_name + name)
    if base_name and name:
        return base_name.rstrip(":/.-_"), name.lstrip(":/.-_") or "value"
    if re.fullmatch(r"urn:dev:\w+:[^:/;]+:?", whole) or (base_name and not re.search(r"[:/][^:/]+$", whole)):
        return whole.rstrip(":/.-_"), unit or "value"
    match = re.fullmatch(r"(.+)[:/;]([^:/;]+)", whole)
    return (match[1], match[2]) if match else (None, whole or unit or "value")


def _sum(base: Any, own: Any) -> Decimal:
    with suppress(ArithmeticError):
        if (total := Decimal(str(base)) + Decimal(str(own))).is_finite():
            return total
    raise ValueError("a SenML time or value is no number")
