"""What went into the lake, but may not mean what it was taken for. Only a person can tell."""

import json
from collections.abc import Iterator
from itertools import islice

import polars as pl

from ..ledger import Snapshot
from ..model.flags import Flag
from ..model.ids import DELIVERY
from ..model.manifests import units_agree
from ..model.time import iso
from ..model.units import is_known, is_label
from ..model.wording import counted, some
from ..tables.deliveries import DOUBTFUL, HAS_DOUBTS, IS_TAKEN, UNITS, is_early, overruled_units
from ..tables.names import renamed_since, reviews_of
from ..tables.windows import standing_lines
from .finding import Finding, to_acknowledge


def findings(snapshot: Snapshot, after: int = 0) -> Iterator[Finding]:
    """Of all deliveries, or of those that were read after a commit."""
    if after:
        taken = snapshot.log("deliveries", after=after).unique("delivery", keep="last", maintain_order=True)
        taken = taken.filter(IS_TAKEN)
    else:
        taken = DOUBTFUL(snapshot)
    yield from _conflicts(snapshot, after)
    yield from _early(snapshot, taken)
    yield from _overruled_units(snapshot, taken)
    yield from _of_readers(snapshot, taken)


def new_doubts(snapshot: Snapshot, after: int) -> list[Finding]:
    """The first few that a run should tell of."""
    if not snapshot.was_written("deliveries", after):
        return []
    known = set(snapshot.table("acknowledgements")["finding"])
    return list(islice((each for each in findings(snapshot, after) if each.id not in known), 10))


def _conflicts(snapshot: Snapshot, after: int) -> Iterator[Finding]:
    if not snapshot.was_written("conflicts", after):
        return
    found = standing_lines(snapshot, snapshot.log("conflicts", after=after))
    files = snapshot.table("deliveries", {*found["delivery"], *found["other"]}).filter(pl.col("status") == "ingested")
    found = found.join(files.select(other="delivery"), "other", "semi").join(files["delivery", "path"], "delivery")
    found = _unreviewed(snapshot, found).sort("delivery", "sid").unique(["sid", "first", "last"], maintain_order=True)
    for row in found.iter_rows(named=True):
        sid, delivery = row["sid"], DELIVERY.spell(row["delivery"])
        text = (
            f"{row['path']}, line {row['line']}: {sid} has different values for {counted(row['n_times'], 'time')} "
            f"from {iso(row['first'])}, and the last ones stand. If its clock was set back, reject that stretch or "
            f"retract {delivery}. If the lines are of two sensors, set `sid` and reread it. If they are corrections:"
        )
        yield to_acknowledge(
            snapshot.dataset_name, "conflict", (sid, row["first"], row["last"]), text, sid, start=row["first"]
        )


def _unreviewed(snapshot: Snapshot, stretches: pl.DataFrame) -> pl.DataFrame:
    """Those, from `first` to `last`, that no single review of their device covers."""
    reviews = reviews_of(snapshot).select("sid", "start", "end", "verdict").with_row_index("_review")
    numbered = stretches.with_row_index("_stretch")
    covering = numbered.join(reviews, "sid").filter(pl.col("start") <= pl.col("first"), pl.col("end") > pl.col("last"))
    latest = covering.sort("_review").unique("_stretch", keep="last")
    return numbered.join(latest.filter(pl.col("verdict") != Flag.NOT_EVALUATED.value), "_stretch", "anti")


def _early(snapshot: Snapshot, taken: pl.DataFrame) -> Iterator[Finding]:
    early = taken.filter(is_early(snapshot)).sort("delivery")
    for number, path, received, last in early.select("delivery", "path", "received_ts", "t1").iter_rows():
        text = (
            f"{path} arrived at {iso(received)} with readings stamped up to {iso(last)}, which can't have been "
            "measured yet. They went in when that time came. To leave them out, set `future: reject` and reread "
            f"{DELIVERY.spell(number)}. If the zone is wrong, reread it with the right one. If they are right:"
        )
        yield to_acknowledge(snapshot.dataset_name, "future", (number, last), text)


def _overruled_units(snapshot: Snapshot, taken: pl.DataFrame) -> Iterator[Finding]:
    """`source_unit` may mend a label that is always wrong. One that changes says that the files did."""
    if not overruled_units(snapshot) or taken.is_empty() or not _changed_units(snapshot, DOUBTFUL(snapshot)):
        return
    # Only naming the files takes all deliveries.
    for name, others in _changed_units(snapshot, snapshot.table("deliveries").filter(IS_TAKEN)).items():
        if (files := set[str]().union(*others.values())) & set(taken["path"]):
            paths, assumed = some(sorted(files), 2), overruled_units(snapshot)[name]
            text = (
                f"{paths}: `{name}` is stated in {some(list(others))}, unlike in other files, but `source_unit` takes "
                f"it for {assumed}. Remove `source_unit`, and each file's own unit counts. If the label is wrong:"
            )
            yield to_acknowledge(snapshot.dataset_name, "unit", (name, assumed, list(others)), text)


def _changed_units(snapshot: Snapshot, taken: pl.DataFrame) -> dict[str, dict[str, set[str]]]:
    """By channel whose label differs among these deliveries, and by unit that is overruled, the files that state it."""
    stated, found = _stated_units(snapshot, taken), {}
    for name, assumed in overruled_units(snapshot).items():
        labels = stated.get(name, {})
        others = sorted(unit for unit in labels if unit and _contradicts(unit, assumed))
        if others and (len(others) < len(labels) or any(_contradicts(one, others[0]) for one in others[1:])):
            found[name] = {unit: labels[unit] for unit in others}
    return found


def _stated_units(snapshot: Snapshot, taken: pl.DataFrame) -> dict[str, dict[str | None, set[str]]]:
    """By channel and unit, or none, some of the files that state it."""
    kinds = taken.group_by(*UNITS).agg(pl.col("path").unique().sort(), pl.col("commit").max())
    found: dict[str, dict[str | None, set[str]]] = {}
    for row in kinds.iter_rows(named=True):
        names = renamed_since(snapshot, row["commit"])
        stated = {name: [unit] for name, unit in json.loads(row["units"] or "{}").items()}
        stated = {names.get(name, name): each for name, each in (stated | json.loads(row["row_units"] or "{}")).items()}
        lacking = {names.get(name, name) for name in json.loads(row["missing"])}
        for name in snapshot.settings.read_channels.keys() - lacking:
            for unit in stated.get(name, [None]):
                found.setdefault(name, {}).setdefault(unit, set()).update(row["path"])
    return found


def _contradicts(unit: str, other: str) -> bool:
    return all(is_known(each) and not is_label(each) for each in (unit, other)) and not units_agree(unit, other)


def _of_readers(snapshot: Snapshot, taken: pl.DataFrame) -> Iterator[Finding]:
    doubted = taken.filter(HAS_DOUBTS)
    doubts = pl.col("meta").str.json_path_match("$.doubts").str.json_decode(pl.List(pl.String))
    each = doubted.select("path", doubt=doubts).explode("doubt").drop_nulls().unique(maintain_order=True)
    for doubt, paths in each.group_by("doubt", maintain_order=True).agg("path").iter_rows():
        text = f"{some(paths, 2)}: {doubt.rstrip('.')}. If it is right as it is:"
        yield to_acknowledge(snapshot.dataset_name, "doubt", doubt, text)
