"""Fast sensors for tests: their samples, and a site that reads their chunks."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from sensorlake import edge
from sites import DAY, Site

START_NS = int(DAY.timestamp()) * 10**9


def times(n, rate=1000, unit="us", after=0):
    """`n` even times from `after` seconds into the site's first day."""
    ticks = START_NS + round(after * 10**9) + np.rint(np.arange(n) * 10**9 / rate).astype(np.int64)
    return pl.Series("ts", ticks).cast(pl.Datetime("ns", "UTC")).dt.cast_time_unit(unit)


def tone(n, hertz=50, amplitude=1.0, rate=1000):
    return amplitude * np.sin(2 * np.pi * hertz * np.arange(n) / rate)


def fast_site(folder, psd=None, **dataset):
    """A site with a channel `x`, in volts, at 1 kHz."""
    channels = {"x": {"unit": "V"} | ({"psd": psd} if psd else {})}
    usual = {"cadence": "1ms", "layout": "per_device", "sources": [{"path": "inbox/**/*"}], "channels": channels}
    return Site(folder, **usual | dataset)


def send(site, samples, sid="a", **options):
    with edge.Writer(site.inbox, sid, **options) as writer:
        return writer.write(samples) + writer.flush()


def manifests(site, table):
    """Those of a table's live objects."""
    uris = [uri for uri in site.rows("objects", "uri") if uri.endswith((f".{table}.parquet", f".{table}.zst"))]
    return [json.loads(Path(uri).with_suffix(".manifest.json").read_text()) for uri in uris]
