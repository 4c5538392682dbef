"""Different values that one file gives for one device and time. The last stands, and a person should know."""

from collections.abc import Sequence

import polars as pl

from ..ledger import Change, Snapshot
from ..model.time import TIME
from ..rules.fold import KEY, contested


def record_conflicts(snapshot: Snapshot, change: Change, rows: pl.DataFrame, numbers: Sequence[int]) -> None:
    """Records those that these deliveries bring. `rows` may have earlier ones too, and the snapshot has them all."""
    if (rows := contested(rows)).is_empty():
        return
    files = snapshot.table("deliveries", rows["_delivery"].unique()).sort("delivery")
    # A delivery goes on with a file if it begins after the last one from that path. Else the file was written anew.
    goes_on = (pl.col("offset") >= (pl.col("offset") + pl.col("size")).shift()).fill_null(False)
    files = files.select("path", "read", _delivery="delivery", _writing=(~goes_on).cum_sum().over("path"))
    channels = [name for name in snapshot.settings.read_channels if name in rows.columns]
    reading = (*KEY, "_path", "_writing")
    rows = rows.join(files.rename({"path": "_path", "read": "_read"}), "_delivery", maintain_order="left")
    earlier = {name: pl.col(name).forward_fill().shift().over(reading) for name in channels}
    differing = rows.with_columns(_other=pl.col("_delivery").first().over(reading)).filter(
        pl.any_horizontal(False, *(pl.col(name) != before for name, before in earlier.items())),
        pl.col("_delivery").is_in(list(numbers)),
    )
    found = differing.group_by("sid", delivery="_delivery", read="_read").agg(
        first=pl.col("ts").min().cast(TIME),
        last=pl.col("ts").max().cast(TIME),
        n_times=pl.col("ts").n_unique(),
        line=pl.col("_line").min(),
        other=pl.col("_other").max(),
    )
    change.add("conflicts", found.sort("delivery", "sid"))
