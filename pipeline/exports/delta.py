"""Delta tables over the lake's own live objects. A view is only a log: it copies nothing, and deletes nothing.

Most readers find only files that lie below the log. The feature tables share one folder, so `hourly` has its log there,
and each of the others has a folder of its own under `delta/`, with a link back to the objects.
"""

import json
import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ..ledger import Snapshot
from ..model.errors import SensorlakeError, UsageError, nearest, require
from ..model.flags import channel_of
from ..model.time import ALWAYS
from ..tables import objects
from ..tables.catalog import DERIVED
from .table import FLAG_LEGEND

_APPLICATION, _LINK = "sensorlake", "objects"
_IN_PLACE = ("refined", "hourly")
_TYPES = {pl.String: "string", pl.Float64: "double", pl.Float32: "float", pl.Int64: "long", pl.Int32: "integer"}
_TYPES |= {pl.Int16: "short", pl.Int8: "byte", pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "timestamp"}


@dataclass(frozen=True)
class View:
    """The Delta view of one derived table."""

    snapshot: Snapshot
    table: str

    def __post_init__(self) -> None:
        if self.table not in DERIVED:
            raise UsageError(f"Only refined and feature tables have a Delta view. {nearest(self.table, DERIVED)}")

    @property
    def uri(self) -> str:
        return self.snapshot.store.uri(self._key)

    def exists(self) -> bool:
        return bool(self.snapshot.store.entries(f"{self._key}/_delta_log"))

    def refresh(self) -> bool:
        """Brings the view up to the snapshot, in one Delta commit, and says whether anything had to change."""
        deltalake, schema = require("deltalake", "delta"), self._schema()
        try:
            return self._refresh(deltalake, deltalake.Schema.from_json(json.dumps(schema)))
        except (deltalake.exceptions.DeltaError, OSError) as error:
            raise SensorlakeError(
                f"{self.uri}: the Delta view can't be written: {error}. The lake is unharmed; export again."
            ) from error

    def link(self, path: Path) -> str:
        """Makes a path lead to the view, so that it is as current as the view is."""
        if path.resolve() == Path(self.uri).resolve():
            return str(path)
        if path.is_symlink():
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
        elif path.exists():
            raise UsageError(f"{path} exists already, and -o makes a link to the view. Name a path that is free.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(self.uri, target_is_directory=True)
        return str(path)

    @property
    def is_local(self) -> bool:
        return "://" not in self.uri

    @property
    def _folder(self) -> str:
        return f"{DERIVED[self.table].zone}/{self.snapshot.dataset_id}"

    @property
    def _key(self) -> str:
        return self._folder if self.table in _IN_PLACE else f"delta/{self.snapshot.dataset_id}/{self.table}"

    def _refresh(self, deltalake: Any, schema: Any) -> bool:
        from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

        live, now = self._live(), int(self.snapshot.ts.timestamp() * 1000)
        stamp = deltalake.CommitProperties(app_transactions=[deltalake.Transaction(_APPLICATION, self.snapshot.number)])

        def added(rows: pl.DataFrame) -> list[Any]:
            return [
                AddAction(path, size, {}, now, True, self._statistics(n_records, t0, t1))
                for path, size, n_records, t0, t1 in rows.iter_rows()
            ]

        access = _access()
        if not self.exists():
            name = f"{self.snapshot.dataset_id}/{self.table}"
            about = "A view of a sensorlake table. Read it; never write to, optimize or vacuum it."
            create_table_with_add_actions(
                self.uri,
                schema,
                added(live),
                name=name,
                description=about,
                storage_options=access,
                commit_properties=stamp,
            )
            return True
        view = deltalake.DeltaTable(self.uri, storage_options=access)
        # Two refreshes may race, and the one with the older snapshot must not win by coming last.
        if (view.transaction_version(_APPLICATION) or 0) >= self.snapshot.number:
            return False
        listed = set(map(unquote, pl.DataFrame(view.get_add_actions())["path"]))
        if json.loads(view.schema().to_json()) != json.loads(schema.to_json()):
            view.create_write_transaction(added(live), "overwrite", schema, commit_properties=stamp)
            return True
        actions = added(live.filter(~pl.col("path").is_in(listed)))
        actions += [RemoveAction(path, True, now) for path in sorted(listed - set(live["path"]))]
        if actions:
            view.create_write_transaction(actions, "append", schema, commit_properties=stamp)
        return bool(actions)

    def _live(self) -> pl.DataFrame:
        path = pl.lit(self._way_to_objects()) + pl.col("key").str.strip_prefix(f"{self._folder}/")
        live = objects.live(self.snapshot, self.table, ALWAYS)
        return live.select(path.alias("path"), "size_bytes", "n_records", "t0", "t1")

    def _way_to_objects(self) -> str:
        folder = self.snapshot.store.uri(self._folder)
        if not self.is_local:
            return "" if self.table in _IN_PLACE else f"{folder}/"
        for each in (folder, self.uri):
            Path(each).mkdir(parents=True, exist_ok=True)
        if self.table in _IN_PLACE:
            return ""
        if not (link := Path(self.uri, _LINK)).exists():
            link.symlink_to(os.path.relpath(folder, self.uri), target_is_directory=True)
        return f"{_LINK}/"

    def _statistics(self, n_records: int, t0: datetime, t1: datetime) -> str:
        """Lets readers skip objects by time. Delta keeps milliseconds, so the range is rounded outward."""
        column = DERIVED[self.table].time
        low, high = (
            {column: time.isoformat(timespec="milliseconds").replace("+00:00", "Z")}
            for time in (t0, t1 + timedelta(milliseconds=1))
        )
        return json.dumps({"numRecords": n_records, "minValues": low, "maxValues": high, "nullCount": {column: 0}})

    def _schema(self) -> dict[str, Any]:
        settings, fields = self.snapshot.settings, []
        for name, dtype in DERIVED[self.table].columns(settings).items():
            if dtype == pl.Datetime("ns", "UTC") or dtype.base_type() not in _TYPES:
                raise UsageError(
                    f"Delta can't hold `{name}` ({dtype}) as it is stored. Export parquet, "
                    "or read the files that the `objects` table lists."
                )
            about = {"comment": f"QARTOD flag: {FLAG_LEGEND}"} if channel_of(name)[1] else {}
            if self.table == "refined" and (channel := settings.channels.get(name)):
                about = {"comment": channel.desc or name} | ({"unit": channel.unit} if channel.unit else {})
            fields.append({"name": name, "type": _TYPES[dtype.base_type()], "nullable": True, "metadata": about})
        return {"type": "struct", "fields": fields}


def _access() -> dict[str, str]:
    """delta-rs reads the same AWS variables as the store, but must be told that an endpoint without TLS is meant."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return (
        {"aws_endpoint_url": endpoint, "aws_allow_http": str(endpoint.startswith("http:")).lower()} if endpoint else {}
    )


def views_of(snapshot: Snapshot) -> list[View]:
    """The views that have been made."""
    return [view for table in DERIVED if (view := View(snapshot, table)).exists()]
