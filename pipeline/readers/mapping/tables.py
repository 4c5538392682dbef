"""Which tables of a file to read, where it has several or where the source names one."""

from collections.abc import Sequence

import polars as pl

from ...formats.table import FAULT
from ...model.errors import UnreadableError
from ..file import File, Part, Sheet
from ..interface import Request
from .rows import Plan, plan_of

_Found = tuple[Part, Sheet, Plan | UnreadableError]
_NOT_READ = "it lies under another header, of a table that no channel reads"


def choose(sheets: Sequence[Sheet], request: Request) -> list[tuple[Sheet, Plan]]:
    """The sheets with just the parts that are to be read, and their plans. Files that leave it open are refused."""
    planned = [(sheet, _plan(sheet, request)) for sheet in sheets]
    by_file: dict[int, list[_Found]] = {}
    for sheet, plan in planned:
        for part in sheet.parts:
            by_file.setdefault(part.file.number, []).append((part, sheet, plan))
    wanted, rejected = set[int](), set[int]()
    for found in by_file.values():
        parts = _chosen(found[0][0].file, found, request)
        wanted |= set(map(id, parts))
        # Lines under a later header are data that someone may miss. A table above the readings is a preamble.
        rejected |= {id(part) for part, *_ in found if _follows(part, parts) and part.file.source.table is None}
    kept = [(sheet, plan) for sheet, plan in planned if _keep(sheet, wanted, rejected)]
    return [(sheet, plan if isinstance(plan, Plan) else Plan(None, None, {"": {}}, [])) for sheet, plan in kept]


def _plan(sheet: Sheet, request: Request) -> Plan | UnreadableError:
    try:
        return plan_of(sheet, request)
    except UnreadableError as error:
        return error


def _follows(part: Part, chosen: Sequence[Part]) -> bool:
    if part.line is None or any(part is other for other in chosen) or part.file.report.error:
        return False
    return part.file.is_tail or any(o.member == part.member and (o.line or 0) < part.line for o in chosen)


def _chosen(file: File, found: Sequence[_Found], request: Request) -> list[Part]:
    report, table = file.report, request.source.table
    report.meta = dict(found[0][0].meta)
    if table is not None and not (found := [each for each in found if each[0].meta.get("table") == table]):
        report.foreign = True
        return []
    useful = [each for each in found if isinstance(each[2], Plan) and each[2].is_useful]
    errors = [(sheet, plan) for _, sheet, plan in found if isinstance(plan, UnreadableError)]
    # Beside a table that is read, only another with a column for some channel is worth an error.
    if error := next((plan for _, plan in errors if not useful or plan.choices), None):
        file.refuse(error)
        return []
    if not useful:
        return _nothing_read(file, found)
    if any(sheet.time and sheet.time.has_clock for _, sheet, _ in useful):
        # Beside readings, a table of whole days is their summary.
        useful = [each for each in useful if each[0].line is None or not each[1].time or each[1].time.has_clock]
    if len(names := list(dict.fromkeys(str(part.meta.get("table")) for part, *_ in useful))) > 1:
        file.refuse(
            f"it has several tables that channels could read: {', '.join(names[:10])}. "
            f"Set `table: {names[0]}` for this source in sensorlake.yaml, and give each other table a source "
            "or a dataset of its own."
        )
        return []
    report.meta = dict(useful[0][0].meta)
    return [part for part, *_ in useful]


def _nothing_read(file: File, found: Sequence[_Found]) -> list[Part]:
    """The few records that were appended to a log of messages may well feed no channel."""
    part, sheet, _ = max(found, key=lambda each: len(each[1].table.headers))
    if sheet.time is None or (file.is_tail and part.line is None):
        return [part]
    if not file.is_tail:
        table = f" of table {part.meta['table']}" if part.meta.get("table") else ""
        file.refuse(
            f"no column{table} feeds a channel (there are: {', '.join(sheet.table.headers[:20])}). Give the headers as "
            "the channels' `from` in sensorlake.yaml, or leave the file out with `table` or `exclude`, then run again. "
            "If it has a row for each variable, set `long`."
        )
    return []


def _keep(sheet: Sheet, wanted: set[int], rejected: set[int]) -> bool:
    """Leaves out the rows of the other parts, and gives a fault to those that are `rejected`."""
    if all(id(part) in wanted for part in sheet.parts):
        return True
    keep = [at for at, part in enumerate(sheet.parts) if id(part) in wanted | rejected]
    faulty = [at for at, part in enumerate(sheet.parts) if id(part) in rejected]
    cells = sheet.table.cells
    if sheet.fetch_texts:
        cells, sheet.fetch_texts = cells.with_columns(_text=sheet.fetch_texts()), None
    fault = pl.when(pl.col("_part").is_in(faulty)).then(pl.lit(_NOT_READ)).otherwise(FAULT if FAULT in cells else None)
    cells = cells.with_columns(fault.alias(FAULT)).filter(pl.col("_part").is_in(keep))
    numbers = pl.col("_part").replace_strict(keep, list(range(len(keep))), return_dtype=pl.UInt32)
    sheet.parts = [sheet.parts[at] for at in keep]
    sheet.table.cells = cells.with_columns(numbers) if keep else cells
    return bool(keep)
