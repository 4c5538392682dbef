"""The verdict columns of refined rows, and how often each flag was given."""

from collections.abc import Iterable

import polars as pl

from ..model.flags import Flag
from ..settings import DatasetSettings

SUMMARY = "summary"
MEANINGS = {flag.value: flag.name.lower() for flag in Flag}
_COUNTS = pl.Schema({"channel": pl.String, "check": pl.String, **dict.fromkeys(MEANINGS.values(), pl.Int64)})


def verdict_columns(settings: DatasetSettings, channel: str) -> dict[str, str]:
    """The column of each of a channel's checks, and of its review."""
    return {check: f"{channel}_qc_{check}" for check in (*settings.channels[channel].checks, "review")}


def count(settings: DatasetSettings, rows: pl.DataFrame) -> pl.DataFrame:
    """`channel`, `check` and a count per flag. The summary counts as a check."""
    counts = [
        (channel, check, *(int((rows[column] == flag).sum()) for flag in MEANINGS))
        for channel in settings.channels
        for check, column in (verdict_columns(settings, channel) | {SUMMARY: f"{channel}_qc"}).items()
        if column in rows.columns
    ]
    return pl.DataFrame(counts, _COUNTS, orient="row")


def total(counts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=_COUNTS), *counts]).group_by("channel", "check", maintain_order=True).sum()
