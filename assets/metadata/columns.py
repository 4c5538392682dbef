"""The column schemas that the UI shows."""

import dagster as dg

from sensorlake.model.flags import channel_of
from sensorlake.settings import DatasetSettings
from sensorlake.tables.catalog import columns_of

_MEANINGS = {
    "sid": "The device's place in the network.",
    "ts": "The time of the reading, in UTC.",
    "ts_device": "The time that the device gave, before its clock offset.",
    "state_id": "The device state that was applied.",
    "window": "The start of the hour or day.",
    "n": "The readings that were used.",
    "n_expected": "The cadence slots in the window.",
    "completeness": "The share of the time whose slots hold a used reading.",
    "uncertainty": "Of the mean, at 95%, from the spread of the readings and the channel's accuracy.",
    "cutoff": "The last commit that this number knows of.",
}
_OF_ESTIMATES = {
    "ts": "The slot on the device's grid, in UTC.",
    "method": "`measured`, or how the value was estimated: `neighbours` or `linear`.",
    "uncertainty": "Of an estimate: the half-width of a 95% band.",
    "neighbours": "The devices that the estimate was made from.",
}


def column_schema(settings: DatasetSettings, table: str) -> dict[str, dg.TableSchema]:
    columns = [
        dg.TableColumn(name, str(dtype).split("(")[0], _meaning(settings, table, name))
        for name, dtype in columns_of(table, settings).items()
        if not name.startswith("_")
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def _meaning(settings: DatasetSettings, table: str, column: str) -> str | None:
    name, verdict = channel_of(column)
    if table not in ("raw", "refined") or name not in settings.channels:
        return (_MEANINGS | _OF_ESTIMATES if table == "filled" else _MEANINGS).get(column)
    if verdict:
        return f"{verdict[3:] or 'summary'}: 1 pass, 2 not evaluated, 3 suspect, 4 fail, 9 missing."
    channel = settings.channels[name]
    unit = "as in the file" if table == "raw" else f"in {channel.unit}"
    return f"{channel.desc or name}, {unit}." if channel.unit else channel.desc
