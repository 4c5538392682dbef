"""Which column, or which variable of a long table, feeds which channel."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...formats.table import Table
from ...model.errors import UnreadableError, attempt
from ...model.units import spelled
from ...settings import Channel, Source
from ..headers import either, first_named, header_for, label, matching, words_of

_VARIABLES = ["variable", "variablename", "parameter", "parametername", "param", "metric", "quantity", "field"]
_VARIABLES += ["measurement", "channel", "var", "characteristicname", "observedproperty", "name", "sensor", "type"]
_VARIABLES += ["entityid"]
VALUES = ("value", "val", "result", "reading", "datavalue", "resultvalue", "resultmeasurevalue", "wert", "valeur")
_DIFFERENCES = {"degC": "delta_degC", "K": "delta_degC", "degF": "delta_degF"}
_SPREADS = {"std", "sd", "stdev", "stddev", "dev", "range", "rng", "diff"}
_SPREAD = re.compile(
    r"\b(?:std? ?dev|std|sd|sigma|deviation|std ?err(?:or)?|standard error|range|spread|diff(?:erence)?"
    r"|delta ?t(?:emp\w*)?|depression|anomaly|uncertainty)\b"
)


@dataclass(frozen=True)
class Long:
    """The headers of a table with a row per variable."""

    variable: str
    value: str
    unit: str | None = None

    @property
    def headers(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.variable, self.value, self.unit)))


def is_from_influx(table: Table) -> bool:
    """Whether these are the columns of InfluxDB's annotated CSV."""
    return {"result", "table"} <= set(table.headers) and any(header.startswith("_") for header in table.headers)


def long_of(table: Table, source: Source, taken: Sequence[str]) -> Long | None:
    """`taken` are the headers that hold something else, such as the sid."""
    headers = [header for header in table.headers if header not in taken]
    if given := source.long:
        named = (given.variable, given.value, given.unit)
        return Long(*(header_for("long", name, headers) for name in named if name))
    if table.long:
        return Long(*table.long)
    if is_from_influx(table):
        # It names the query.
        headers = [header for header in headers if header != "result"]
    variable, value = first_named(headers, _VARIABLES), first_named(headers, VALUES)
    if variable == "entity_id":
        value = value or first_named(headers, ["state"])
    return Long(variable, value, first_named(headers, ("unit", "units", "uom"))) if variable and value else None


def feeds(
    channels: Mapping[str, Channel], headers: Sequence[str], spelled: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The header of each channel that has one. `spelled` has other spellings of headers, which count as well."""
    found = {}
    for name, channel in channels.items():
        matches: dict[str, None] = {}
        for wanted in channel.headers or [name]:
            like = matching(wanted, headers) or [(spelled or {})[h] for h in matching(wanted, list(spelled or ()))]
            matches |= dict.fromkeys(header for header in like if _may_feed(header, wanted, channel))
        if len(matches) > 1:
            raise UnreadableError(
                f"channel `{name}` could be {either(list(matches))}.",
                "Give just one of them, exactly, as this channel's `from` in sensorlake.yaml, then run again.",
                "from",
                matches,
            )
        if matches:
            (found[name],) = matches
    return found


def _may_feed(header: str, wanted: str, channel: Channel) -> bool:
    """`wind_V` is the channel `wind` only if that is in volts."""
    found = label(header)
    if not found.is_guess or re.sub(r"[\W_]", "", found.name).casefold() != re.sub(r"[\W_]", "", wanted).casefold():
        return True
    return bool(attempt(channel.conversion, found.unit))


def stated_unit(table: Table, header: str, channel: Channel) -> str | None:
    """The last word of a header is a unit only if it is one of the channel's kind."""
    found = label(header)
    if channel.kind == "text":
        return None
    is_wrong_guess = found.is_guess and not attempt(channel.conversion, found.unit)
    unit = table.units.get(header) or (None if is_wrong_guess else found.unit)
    return unit and as_made(unit, table, header)


def as_made(unit: str, table: Table, header: str) -> str:
    """A spread or a difference of temperatures has no zero point to move: 0.9 degF of it are 0.5 degC."""
    difference = _DIFFERENCES.get(spelled(unit))
    is_spread = (processing_of(table, header) or "").lower() in _SPREADS or _SPREAD.search(words_of(label(header).name))
    return difference if difference and is_spread else unit


def processing_of(table: Table, header: str) -> str | None:
    """How a logger made the value, such as `Avg` or `Tot`."""
    suffix = re.search(r"_(Avg|Tot|AVG|TOT)(?:\(\d+\))?$", header)
    return table.processing.get(header) or (suffix[1].title() if suffix else None)
