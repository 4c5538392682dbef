"""From files to the settings that read them."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from ..ledger.dataset import Progress
from ..model.errors import UnreadableError, UsageError
from ..model.time import (
    EPOCH,
    TICK,
    hour_after,
    hour_of,
    iso,
    parse_zone,
    spell_duration,
    system_clock,
    time_of,
    zone_in,
)
from ..model.units import UNKNOWN
from ..model.wording import counted, some
from ..settings import FILE_NAME
from ..settings.encoding import layout_for
from .cadence import cadence_of, snap_for, steps_of
from .channels import channels_of, slug, unused
from .families import Family, families_of
from .sources import clash, globs_for, key_of, shared_start, sid_in, sid_rule
from .survey import Sample, files_in, look_at
from .yaml_text import Inline, Remarked, comment, lines_of

Files = str | Path | Iterable[str | Path]
_FINISHED_AFTER = timedelta(days=60)
_HEADING = "Written by `sensorlake init`. Change what you like: the next `sensorlake run` takes it up."
_REMARKS = {
    "table": "other tables in these files are passed over",
    "columns": "there is no header, so these are a guess: check them, and name the others",
    "records": "the first of several lists in the document",
    "timezone": "the files state none",
    "missing_in": "codes that the files explain, and that measure nothing",
    "counter": "a frame that arrives again counts once",
}
_STAMPS = {"end": "a time closes the interval before it", "start": "a time opens the interval after it"}


@dataclass(frozen=True)
class Proposal:
    """Settings that are not written yet. `skipped` says, for each file that they don't read, why not."""

    path: Path
    text: str
    # By dataset, a few lines that sum it up.
    outlines: dict[str, list[str]]
    skipped: list[str]
    # What the user should check in files that are read.
    doubts: list[str]

    def write(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(self.path, "x", encoding="utf-8") as file:
                file.write(self.text)
        except FileExistsError:
            raise UsageError(
                f"{self.path} exists already, and is left as it is. Name another folder, "
                "or add --dry-run to see the settings for these files and copy what you need."
            ) from None


def propose(
    directory: str | Path,
    given: Files,
    *,
    timezone: str | None = None,
    name: str | None = None,
    date_order: str | None = None,
    progress: Progress | None = None,
) -> Proposal:
    """Reads the files and changes nothing. `name` goes to the dataset with the most files."""
    directory, now = Path(directory), system_clock()
    _vet(directory, timezone, name, date_order)
    files, folders = files_in([given] if isinstance(given, str | Path) else given)
    samples, skipped = _samples(files, timezone, date_order, progress)
    home = Path(os.path.abspath(directory))
    datasets, outlines = dict[str, Any](), dict[str, list[str]]()
    for family in families_of(samples):
        own = _name_of(family)
        title = unused(f"{name}_{own}" if name and datasets else name or own, datasets)[-100:].lstrip("_")
        sources, rows = _sources(family, home, folders, samples)
        datasets[title], outlines[title] = _dataset(title, family, sources, rows, timezone, now)
    project = re.sub(r"[^A-Za-z0-9_-]+", "_", home.name).strip("_-")[:100] or "project"
    settings = {"project": project, "lake": Remarked("lake", "a folder, or s3://bucket/prefix"), "datasets": datasets}
    text = "\n".join([comment(_HEADING), *lines_of(settings), ""])
    doubts = [f"{sample.path.name}: {sample.doubt}." for sample in samples if sample.doubt]
    return Proposal(directory / FILE_NAME, text, outlines, skipped, doubts)


def _vet(directory: Path, timezone: str | None, name: str | None, date_order: str | None) -> None:
    if directory.exists() and not directory.is_dir():
        raise UsageError(f"{directory} is a file. Name the project's folder first: sensorlake init DIR --from FILE...")
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name):
        raise UsageError(f"--name: `{name}` can't be a name. Use letters, digits, _ and -, such as `{slug(name)}`.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise UsageError(f"--date-order: `{date_order}` is no order. Write dmy, mdy or ymd.")
    zone_in(timezone or "UTC", "--timezone")


def _samples(
    files: list[Path], timezone: str | None, date_order: str | None, progress: Progress | None
) -> tuple[list[Sample], list[str]]:
    """A file that holds no time series is skipped. One that an option would settle stops everything."""
    samples, skipped, undated = list[Sample](), list[str](), dict[Path, UnreadableError]()
    for done, path in enumerate(files):
        if progress:
            progress("Looking at files", done, len(files))
        try:
            samples += look_at(path, {"timezone": timezone, "date_order": date_order})
        except UnreadableError as error:
            if error.setting == "date_order" and date_order is None:
                undated[path] = error
            else:
                skipped.append(str(error))
    for path, problem in undated.items():
        samples += _ordered_like_others(path, problem, timezone, samples)
    if not samples:
        raise UsageError(
            "\n".join([*skipped[:10], "There are no readings to start from. Name other files with --from."])
        )
    if zoneless := [sample.path.name for sample in samples if sample.description.timezone is None]:
        raise UsageError(
            f"{some(list(dict.fromkeys(zoneless)), 3)}: the times state no zone. Say which the logger's clock keeps: "
            "add --timezone UTC, an offset such as --timezone=-05:00, or a name such as --timezone Europe/Brussels."
        )
    return samples, skipped


def _ordered_like_others(
    path: Path, problem: UnreadableError, timezone: str | None, others: list[Sample]
) -> list[Sample]:
    """Files with the same columns may settle whether the day or the month comes first."""

    def headers(sample: Sample) -> list[str]:
        return [*sample.description.time, *(column.name for column in sample.description.columns)]

    fitting = []
    for order in {sample.description.date_order for sample in others} - {None}:
        found = look_at(path, {"timezone": timezone, "date_order": order})
        if any(other.description.date_order == order and headers(other) == headers(found[0]) for other in others):
            fitting.append(found)
    if len(fitting) != 1:
        orders = "ymd, dmy or mdy" if "ymd" in problem.choices else "dmy or --date-order mdy"
        raise UsageError(f"{problem.cause} Add --date-order {orders}, which sets `date_order`.")
    return fitting[0]


def _name_of(family: Family) -> str:
    """The logger's table, or the words with which the files' names start, or their folder."""
    stems = [sample.path.name.partition(".")[0] for sample in family.samples]
    start = shared_start(stems)
    start = start if len(set(stems)) == 1 else start.rstrip("0123456789")
    words = [word for word in slug(start).split("_") if sum(map(str.isalpha, word)) > max(1, len(word) / 2)]
    tables = {sample.table or "" for sample in family.samples}
    table = re.sub(r"^sheet_?\d*$", "", slug(tables.pop())) if len(tables) == 1 else ""
    return table or "_".join(words[:3]) or slug(family.samples[0].path.parent.name) or "readings"


def _sources(
    family: Family, home: Path, folders: list[Path], everything: list[Sample]
) -> tuple[list[dict[str, Any]], pl.DataFrame]:
    """A source for each way of reading, and some rows of each file with the sids that they will have."""
    nameless = [sample for sample in family.samples if not sample.has_sid]
    # Sheets of one workbook are devices if they run side by side, and else months or the like.
    is_by_sheet = len({s.path for s in nameless}) < len(nameless) and clash(nameless, [str(s.path) for s in nameless])
    rule = sid_rule(nameless, home) if nameless and not is_by_sheet else None
    has_tables = len({sample.table for sample in everything} - {None}) > 1
    counter = next((s.options["counter"] for s in family.samples if "counter" in s.options), None)
    kinds, rows = defaultdict(list), []
    for sample in family.samples:
        options = {"table": sample.table if has_tables else None, **sample.options}
        if re.search(r"(GMT|UTC) ?[-+]\d|\((?!LST|GMT\))[A-Z/]+[SDE]T\)", " ".join(options.get("time", ()))):
            del options["time"]  # The header changes with the season, and is found by itself.
        if any(column.header == counter for column, _ in sample.columns):
            options["counter"] = counter
        sid = sample.description.meta.get("station") or sample.description.meta.get("serial")
        if not sample.has_sid:
            options["sid"] = rule or {"value": sample.table or sample.path.stem}
            sid = options["sid"].get("value") or sid_in(key_of(sample.path, home), options["sid"]["path"])
        kinds[repr(sorted(options.items()))].append((sample, options, sid))
        rows.append(sample.rows.with_columns(pl.col("sid").fill_null(str(sid))))
    sources = []
    for members in kinds.values():
        options = members[0][1]
        harmless = [sample.path for sample in everything if options["table"] and sample.table != options["table"]]
        harmless = list(set(harmless) - {s.path for s in everything if s.table in (None, options["table"])})
        alone = {glob.escape(key_of(sample.path, home)): sid for sample, _, sid in members}
        for place in globs_for(list(dict.fromkeys(sample.path for sample, *_ in members)), home, folders, harmless):
            sources.append(_source(place | options, alone.get(str(place["path"]))))
            if "sid" not in options:
                named = list(dict.fromkeys(str(sid) for *_, sid in members))
                sources[-1][f"# The files name their device: {some(named, 3)}. `sid` would override that."] = None
    return sources, pl.concat(rows)


def _source(options: dict[str, Any], only_sid: str | None) -> dict[str, Any]:
    source = {key: Remarked(value, _REMARKS[key]) if key in _REMARKS else value for key, value in options.items()}
    if markers := options.get("missing_in"):
        source["missing_in"] = Remarked(Inline(markers), _REMARKS["missing_in"])
    if long := options.get("long"):
        source["long"] = Remarked(Inline(long), "a row for each variable")
    if rule := options.get("sid"):
        rule = {"value": only_sid} if only_sid and "path" in rule else rule
        remarks = {"value": "the device's name in the lake", "path": "the part of the path that names the device"}
        source["sid"] = Remarked(Inline(rule), remarks.get(next(iter(rule)), ""))
    if "*" not in options["path"]:
        source["path"] = Remarked(options["path"], "a glob, such as *.csv, reads later files too")
    return source


def _dataset(
    name: str, family: Family, sources: list[dict[str, Any]], rows: pl.DataFrame, timezone: str | None, now: datetime
) -> tuple[dict[str, Any], list[str]]:
    steps = pl.concat(sample.steps for sample in family.samples)
    # Files of a reading or two each show their cadence only together.
    steps = steps if len(steps) > 2 * len(family.samples) else steps_of(rows)
    step = cadence_of(steps)
    cadence = step[0] if step else timedelta(hours=1)
    snap = snap_for(steps, cadence, family.stamp)
    first = EPOCH + min(sample.first for sample in family.samples) // 1000 * TICK
    last = EPOCH + max(sample.last for sample in family.samples) // 1000 * TICK
    start, end = (first - cadence, last) if family.stamp == "end" else (first, last + cadence - (snap or 0 * TICK))
    remarked, left_out = channels_of(family.samples, cadence)
    channels = {channel: each.value for channel, each in remarked.items()}
    without_unit = [channel for channel, options in channels.items() if options.get("unit") == UNKNOWN]
    has_totals = any(options.get("kind") == "total" for options in channels.values())
    doubt = "a guess: one reading can't tell"
    if step:
        doubt = "" if step[1] > 0.8 else "the longest step that holds for long; the files have others too"
    dataset = {
        "start": Remarked(iso(time_of(hour_of(start))), "earlier readings are rejected"),
        "end": Remarked(iso(time_of(hour_after(end))), "the files stop here; remove this if more will come")
        if now - last > _FINISHED_AFTER
        else None,
        "cadence": Remarked(spell_duration(cadence), doubt),
        "snap": Remarked(snap and spell_duration(snap), "a time this near to the cadence's grid counts as on it"),
        "stamp": Remarked(family.stamp, _STAMPS[family.stamp])
        if family.stamp in _STAMPS
        else Remarked("end" if has_totals else None, "if a total covers the interval before its time", is_off=True),
        "future": Remarked("reject", "a line stamped well after it arrives stays out"),
        "day_timezone": Remarked(_day_zone(family, timezone), "where the days of daily aggregates begin"),
        "layout": Remarked("per_device", "suits fast sensors") if layout_for(cadence) == "per_device" else None,
        "sources": sources,
        "channels": Remarked(
            remarked | ({f"# Left out, and read if you add them: {some(left_out, 6)}": None} if left_out else {}),
            f"the files state no unit where it says '{UNKNOWN}'" if without_unit else "",
        ),
    }
    files = counted(len({sample.path for sample in family.samples}), "file")
    outline = [
        f"{name}: {files}, every {spell_duration(cadence)}, from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC",
        f"  {counted(len(channels), 'channel')}: {some(list(channels), 8)}",
    ]
    if without_unit:
        outline.append(f"  no unit is stated for {some(without_unit)}: add it if you know it")
    return dataset, outline + [f"  {channel}: {each.remark}" for channel, each in remarked.items() if each.remark][:10]


def _day_zone(family: Family, timezone: str | None) -> str:
    """UTC says least about where a day begins, so any other zone is preferred."""
    stated = [s.description.meta.get("local_zone") or s.description.timezone for s in family.samples]
    zones = [zone.partition(",")[0] for zone in (timezone, *stated) if zone]
    return next((zone for zone in zones if parse_zone(zone).utcoffset(None) != timedelta(0)), "UTC")
