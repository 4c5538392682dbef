"""CSV and JSON Lines. Times have all the digits of their unit, so that it comes back with them."""

import polars as pl

_TIME = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.(\d{6}|\d{9})Z?$"


def write_csv(rows: pl.DataFrame) -> bytes:
    return _spelled(rows).write_csv().encode()


def write_jsonl(rows: pl.DataFrame) -> bytes:
    """JSON has no NaN and no infinity: they become null."""
    return _spelled(rows).write_ndjson().encode()


def read_csv(data: bytes) -> pl.DataFrame:
    # A sid such as 007 is a name.
    names = {"sid": pl.String} if "sid" in pl.read_csv(data, n_rows=0, infer_schema=False).columns else {}
    return _parsed(pl.read_csv(data, infer_schema_length=None, schema_overrides=names))


def read_jsonl(data: bytes) -> pl.DataFrame:
    return _parsed(pl.read_ndjson(data, infer_schema_length=None)) if data.strip() else pl.DataFrame()


def _spelled(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(
        # The short spelling of a 32-bit float is another number when it is read with 64 bits.
        pl.col(pl.Float32).cast(pl.Float64),
        *(
            pl.col(name).dt.strftime(f"%Y-%m-%dT%H:%M:%S%.{9 if dtype.time_unit == 'ns' else 6}f")
            + ("Z" if dtype.time_zone else "")
            for name, dtype in rows.schema.items()
            if isinstance(dtype, pl.Datetime)
        ),
    )


def _parsed(rows: pl.DataFrame) -> pl.DataFrame:
    for column in rows.select(pl.col(pl.String)):
        if column.count() and column.str.contains(_TIME).all():
            first = column.drop_nulls()[0]
            times = column.str.strip_suffix("Z").str.to_datetime(
                "%Y-%m-%dT%H:%M:%S%.f", time_unit="ns" if len(first) > 27 else "us"
            )
            rows = rows.with_columns(times.dt.replace_time_zone("UTC") if first.endswith("Z") else times)
    return rows
