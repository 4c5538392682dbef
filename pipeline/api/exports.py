"""The verbs that show the lake to people, and hand it to other tools."""

from pathlib import Path

from ..exports import export as formats
from ..exports.batches import require_devices
from ..exports.charts import page, picture
from ..exports.charts.series import chart
from ..exports.destination import drafted, local, refuse_other_format
from ..exports.report.page import report
from ..model.errors import UsageError
from ..monitoring.status import current, status
from ..query.form import Form
from ..tables.catalog import is_daily
from .project import AsOf, Names, Time, Verbs

Output = str | Path | None


class SharingVerbs(Verbs):
    """Without `output`, a file goes into the folder `exports` beside the settings."""

    def plot(
        self,
        dataset: str,
        sid: str,
        channel: str,
        output: Output = None,
        *,
        start: Time | None = None,
        end: Time | None = None,
        as_of: AsOf = None,
        unmask: bool = False,
    ) -> Path:
        """Draws raw above refined, with flags and events, and gives the file. Its suffix chooses PNG, SVG or HTML."""
        snapshot, scope = self._project.view(dataset, as_of, sid, channel, start, end, by_day=True, unmask=unmask)
        name = "".join(letter if letter.isalnum() or letter in "-_." else "_" for letter in f"{sid}-{channel}")
        path = local(output, self._exports / f"{dataset}-{name}.png")
        if (format := path.suffix.lower().lstrip(".")) not in ("png", "svg", "html"):
            raise UsageError(f"{path.name}: the suffix chooses the format. End the name with .png, .svg or .html.")
        if channel in scope.mask.channels:
            raise UsageError(f"`{channel}` is masked as personal data, so there is nothing to draw. Add --unmask.")
        if format == "html":
            return _written(path, page.page(chart(snapshot, scope, page.N_SLOTS)).encode())
        return _written(path, picture.picture(chart(snapshot, scope, picture.N_SLOTS), format))

    def report(
        self,
        dataset: str,
        output: Output = None,
        *,
        start: Time | None = None,
        end: Time | None = None,
        as_of: AsOf = None,
        unmask: bool = False,
    ) -> Path:
        """Writes the network report, one HTML file that needs no network. It covers the last 31 days unless told."""
        snapshot, scope = self._project.view(dataset, as_of, start=start, end=end, by_day=True, unmask=unmask)
        path = local(output, self._exports / f"{dataset}-report.html")
        refuse_other_format(path, (".html", ".htm"), "End the name with .html; a browser can print that as a PDF.")
        opened = self._project.dataset(dataset)
        state = current(opened, scope.mask)[0] if as_of is None else status(snapshot, scope.now, scope.mask)
        return _written(path, report(snapshot, scope, state, is_past=as_of is not None).encode())

    def export(
        self,
        dataset: str,
        table: str,
        format: formats.Format | None = None,
        output: Output = None,
        *,
        sid: Names = None,
        channel: Names = None,
        start: Time | None = None,
        end: Time | None = None,
        as_of: AsOf = None,
        unmask: bool = False,
        approved: bool = False,
        wide: str | None = None,
        timezone: str | None = None,
    ) -> str:
        """Writes a table with its flags and units, a Delta view of it, or its lineage, and gives the path or URL.

        `wide` and `timezone` are as for `query`.
        """
        chosen, form = formats.chosen(format, output), Form(wide, timezone)
        if form != Form() and chosen in ("netcdf", "delta", "openlineage"):
            raise UsageError(f"{chosen} has a layout of its own, in UTC. Drop --wide and --timezone, or export csv.")
        start, end = (form.time(each, by_day=is_daily(table)) for each in (start, end))
        snapshot, scope = self._project.view(
            dataset, as_of, sid, channel, start, end, by_day=is_daily(table), unmask=unmask, approved=approved
        )
        if approved and chosen in ("delta", "openlineage"):
            raise UsageError(f"{chosen} is about the whole table as it is now. Drop --approved, or export parquet.")
        if chosen == "delta":
            if sid or channel or start or end or as_of is not None:
                raise UsageError("A Delta view is the whole table as it is now. Filter on reading, or export parquet.")
            return formats.export_view(snapshot, table, scope.mask, output)
        if chosen == "openlineage" and (sid or channel):
            raise UsageError("Lineage is about whole tables. Drop --sid and --channel.")
        require_devices(snapshot, scope)
        max_rows = self._project.dataset(dataset).rows_per_batch
        return formats.export_file(snapshot, table, scope, chosen, output, self._exports, form, max_rows)

    @property
    def _exports(self) -> Path:
        return self._project.home / "exports"


def _written(path: Path, content: bytes) -> Path:
    with drafted(path) as draft:
        draft.write_bytes(content)
    return path
