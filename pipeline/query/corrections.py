"""The tables of corrections and of field visits. Voided ones are listed too."""

import polars as pl

from ..ledger import Snapshot
from ..model.ids import CORRECTION, VISIT
from ..model.time import TIME
from ..tables.corrections import visits_of
from ..tables.names import named_records
from ..tables.roles import Role, Roles
from .scope import Scope

_SIGNATURES = ("by", "reason", "recorded_ts", "voided_by", "void_reason", "voided_ts")
_ERRORS = pl.Schema({"visit": pl.Int64(), "_found": pl.Float64(), "found_ts": TIME, "error": pl.Float64()})
ROLES = Roles(values="offset drift_from drift_to reference found error", rest=Role.FACT)


def corrections(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    rows = named_records(snapshot, "corrections").sort("sid", "channel", "start", "end", "correction")
    amounts = ("offset", "drift_from", "drift_to")
    rows = rows.select("sid", "channel", "start", "end", CORRECTION.column("correction"), *amounts, *_SIGNATURES)
    return scope.narrow(rows, "start", "end")


def visits(snapshot: Snapshot, scope: Scope) -> pl.DataFrame:
    """`found_ts` is the time of the reading that stands for `found`, where the visit gave none."""
    errors = [(visit.number, visit.found, visit.found_ts, visit.error) for visit in visits_of(snapshot)]
    rows = named_records(snapshot, "visits").join(pl.DataFrame(errors, _ERRORS, orient="row"), "visit", "left")
    rows = rows.with_columns(found=pl.coalesce("found", "_found")).sort("sid", "channel", "at", "visit")
    facts = ("reference", "found", "found_ts", "error", "reset", "until")
    return scope.narrow(rows.select("sid", "channel", "at", VISIT.column("visit"), *facts, *_SIGNATURES), "at")
