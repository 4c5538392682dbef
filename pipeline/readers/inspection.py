"""Looking at one file, with no project."""

from math import fsum
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from ..model.errors import UnreadableError, UsageError
from ..settings import Source
from .columns import Column
from .description import Description, describe


def inspect(file: str | Path, *, timezone: str | None = None, **settings: Any) -> Description:
    """Shows how a file is read: its `rows` as a polars frame, its `columns`, its `timezone` and what is `rejected`.

    `timezone` is for times that state none. Further keywords are a source's settings, such as `date_order="dmy"`.
    Of several tables it takes the largest, or the one that `table` names.
    """
    try:
        source = Source.model_validate({"path": str(file), "timezone": timezone or "UTC", **settings})
        source = source.model_copy(update={"timezone": timezone})
        data = Path(file).read_bytes()
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise UsageError(f"{place}{': ' if place else ''}{problem['msg'].removeprefix('Value error, ')}") from None
    except OSError as error:
        raise UsageError(f"{file} can't be opened: {error.strerror}. Name a file that exists.") from None
    tables = describe(str(file), data, source)
    if not tables and source.table:
        raise UnreadableError(f"{file}: it has no table `{source.table}`. Leave `table` out to see what it has.")
    if not tables:
        nothing = pl.DataFrame(schema={"ts": pl.Datetime("us", "UTC")})
        return Description("text", nothing, [], timezone=timezone, warnings=["it has no rows of readings yet"])
    if others := [str(other.meta.get("table") or ", ".join(other.headers[:3])) for other in tables[1:]]:
        tables[0].warnings.append(f"this is the largest of its tables; it also has: {'; '.join(others[:10])}")
    tables[0].warnings += filter(None, [tables[0].doubt])
    tables[0].warnings += [doubt.removesuffix(".") for doubt in tables[0].meta.get("doubts", ())]
    return tables[0]


def facts(found: Description) -> dict[str, Any]:
    """What `inspect --format json` prints. The columns are the file's own, in its order and under its headers."""
    times = found.rows["ts"]
    spelling = "%Y-%m-%dT%H:%M:%S%.f" + ("Z" if found.timezone else "")
    earliest, latest = times.sort().gather([0, -1]).dt.to_string(spelling) if len(times) else (None, None)
    columns = {header: {"name": header, "unit": None, "type": "time", "count": len(times)} for header in found.time}
    columns |= {column.header: _column_facts(column, found.rows[column.name]) for column in found.columns}
    order = {header: at for at, header in enumerate(found.headers)}
    return {
        "format": found.format,
        "rows": found.rows.height,
        "rejected": found.n_rejected,
        "timezone": found.timezone,
        "earliest": earliest,
        "latest": latest,
        "time": list(found.time),
        "sid": found.sid,
        "meta": found.meta,
        "columns": [columns[header] for header in sorted(columns, key=lambda header: order.get(header, len(order)))],
        "warnings": found.warnings,
    }


def _column_facts(column: Column, values: pl.Series) -> dict[str, Any]:
    told: dict[str, Any] = {"name": column.header, "unit": column.unit, "type": column.type, "count": values.count()}
    if column.type != "number":
        return told | ({"compass": True} if column.is_compass else {})
    try:
        total = fsum(values.drop_nulls())
    except OverflowError:
        total = None
    told |= {key: said for key in ("words", "codes", "row_units") if (said := getattr(column, key))}
    return told | {"min": values.min(), "max": values.max(), "sum": total, "unreadable": column.n_unreadable}
