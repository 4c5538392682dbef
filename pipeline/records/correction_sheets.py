"""Tables of corrections and of field visits, as people keep them, or as `query` prints them."""

from collections.abc import Iterator

from ..model.errors import UsageError
from .corrections import Correction, Visit
from .entries import entry
from .sheets import Row, Sheet, Tell, rows_in

_PRINTED = ("recorded_ts", "voided_by", "void_reason", "voided_ts")
_SHARED = dict.fromkeys(("notes", "note", "remarks", "comment", "comments"), "notes") | {"unit": "unit"}
_SHARED |= dict.fromkeys(("technician", "observer"), "by") | {name: name for name in _PRINTED}
_CORRECTIONS = {name: name for name in (*Correction.model_fields, "drift_from", "drift_to", "correction_id")}
_CORRECTIONS |= _SHARED | {"from": "start", "to": "end", "units": "unit"}
_VISITS = {name: name for name in (*Visit.model_fields, "visit_id", "found_ts", "error")} | _SHARED
_VISITS |= dict.fromkeys(("time", "date", "datetime", "timestamp"), "at") | {"units": "unit", "as_found": "found"}
_VISITS |= dict.fromkeys(("cleaned", "calibrated"), "reset")


def corrections_in(
    sheet: Sheet, by: str | None, reason: str | None, *, timezone: str | None, tell: Tell
) -> dict[str, Correction]:
    """The corrections of a table, by their place in it. `by` and `reason` sign the rows that have none."""
    found = {}
    for place, row in _standing(sheet, _CORRECTIONS, by, reason, timezone, tell):
        row.pop("correction_id", None)
        if ends := {name: row.pop(name) for name in ("drift_from", "drift_to") if name in row}:
            if "drift" in row or "drift_to" not in ends:
                raise UsageError(f"{place}: give either `drift`, or `drift_to` and perhaps `drift_from`.")
            row["drift"] = list(ends.values())
        found[place] = entry(Correction, row, place)
    return found


def visits_in(
    sheet: Sheet, by: str | None, reason: str | None, *, timezone: str | None, tell: Tell
) -> dict[str, Visit]:
    """The visits of a table, likewise."""
    found = {}
    for place, row in _standing(sheet, _VISITS, by, reason, timezone, tell):
        # With `found_ts`, the visit itself gave no `found`.
        left_out = {"visit_id", "error", *(("found", "found_ts") if "found_ts" in row else ())}
        found[place] = entry(Visit, {name: row[name] for name in row.keys() - left_out}, place)
    return found


def _standing(
    sheet: Sheet, columns: dict[str, str], by: str | None, reason: str | None, timezone: str | None, tell: Tell
) -> Iterator[tuple[str, Row]]:
    """The rows that aren't voided. Their notes join their reason."""
    rows = dict(rows_in(sheet, columns, by, reason, timezone=timezone, tell=tell))
    if others := dict.fromkeys(name for row in rows.values() for name in row.pop("others", ())):
        tell(f"Passed over these columns: {', '.join(others)}.")
    for place, row in rows.items():
        if "voided_ts" not in row:
            row["reason"] = f"{row['reason']}: {row.pop('notes')}" if "notes" in row else row["reason"]
            row["units"] = [*row.get("units", ()), *([row.pop("unit")] if "unit" in row else ())]
            yield place, {name: cell for name, cell in row.items() if name not in _PRINTED}
