"""The formats of `export`, and where each result goes."""

from pathlib import Path
from typing import Literal, get_args

from ..formats.writers import write_result
from ..ledger import Snapshot
from ..model.errors import UsageError, nearest, require
from ..query.form import Form
from ..query.masking import Mask
from ..query.scope import Scope
from . import delta, netcdf, workbook
from .destination import drafted, local
from .table import in_batches

Format = Literal["csv", "jsonl", "parquet", "xlsx", "netcdf", "delta", "openlineage"]
_SUFFIXES = {name: f".{name}" for name in ("csv", "jsonl", "parquet", "xlsx")}
_SUFFIXES |= {"netcdf": ".nc", "openlineage": ".openlineage.jsonl"}


def chosen(format: str | None, output: str | Path | None) -> str:
    """The format that is named, or else the one that the file's suffix stands for."""
    known = get_args(Format)
    if format is None:
        fitting = [name for name, suffix in _SUFFIXES.items() if str(output).lower().endswith(suffix)]
        if not fitting:
            raise UsageError(f"Name a format with --format: {', '.join(known)}.")
        return fitting[-1]
    if format not in known:
        raise UsageError(f"There is no format `{format}`. {nearest(format, known)}")
    return format


def export_file(
    snapshot: Snapshot,
    name: str,
    scope: Scope,
    format: str,
    output: str | Path | None,
    folder: Path,
    form: Form,
    max_rows: int,
) -> str:
    """Writes a table, or its lineage, and says where. A file that isn't named goes into `folder`."""
    default = folder / f"{snapshot.dataset_name}-{name}{_SUFFIXES[format]}"
    if format == "netcdf":
        netcdf.write_netcdf(snapshot, name, scope, max_rows, path := local(output, default))
        return str(path)
    if format != "openlineage":
        path = local(output, default)
        batches, sample = in_batches(snapshot, name, scope, form, max_rows)
        with drafted(path) as draft, open(draft, "wb") as file:
            if format == "xlsx":
                workbook.write_xlsx(file, batches, sample)
            else:
                write_result(file, format, batches, sample.about())
        return str(path)
    require("openlineage.client", "openlineage")
    from . import lineage

    events = lineage.run_events(snapshot, name, scope)
    if str(output).startswith(("http://", "https://")):
        return lineage.send(events, str(output))
    with drafted(path := local(output, default)) as draft:
        lineage.write(events, draft)
    return str(path)


def export_view(snapshot: Snapshot, name: str, mask: Mask, output: str | Path | None) -> str:
    """Makes or refreshes a Delta view, and says where it is."""
    view = delta.View(snapshot, name)
    if mask.channels:
        raise UsageError(
            f"A Delta view shows the stored files as they are, and so can't mask {', '.join(sorted(mask.channels))}. "
            "Add --unmask, or export parquet."
        )
    if output is not None and (not view.is_local or "://" in str(output)):
        raise UsageError(f"A Delta view lies in the lake, at {view.uri}, and only a local one can be linked. Drop -o.")
    view.refresh()
    return view.uri if output is None else view.link(Path(output).expanduser().absolute())
