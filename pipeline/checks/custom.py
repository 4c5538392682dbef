"""A user's own pandera check."""

import copy
import traceback
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal

import polars as pl
from pydantic import Field, model_validator

from ..model.errors import SensorlakeError
from ..model.flags import Flag
from ..model.reach import Reach
from ..settings import Channel
from ..settings.fields import Duration
from . import custom_modules
from .base import Condition
from .series import Series


class Own(Condition):
    """Flags a reading for which the pandera check `module:attribute` gives false.

    It sees `sid`, `ts` and every channel. One that looks `back` or `forward` is given one unbroken series at a time.
    """

    needs_numbers = False

    check: str
    flag: Literal["suspect", "fail"] = "fail"
    back: Duration = timedelta(0)
    forward: Duration = timedelta(0)
    digest: str | None = Field(None, description="Of the module's code; set when the settings are loaded.")

    @model_validator(mode="before")
    @classmethod
    def _has_no_limits(cls, given: Any) -> Any:
        if not all(part.isidentifier() for part in str(given["check"]).replace(":", ".", 1).split(".")):
            raise ValueError(f"`{given['check']}` is no `module:attribute`. Write it like my_checks:plausible.")
        if given.keys() & {"suspect", "fail"}:
            raise ValueError("a check of your own has its limits in its code. Here, choose `flag: suspect` or `fail`.")
        return given

    def limits(self) -> dict[Flag, Any]:
        return {Flag[self.flag.upper()]: None}

    def reach(self, max_gap: timedelta) -> Reach:
        return Reach(self.back, self.forward)

    def reads(self, channels: Mapping[str, Channel]) -> list[str]:
        return list(channels)

    def score(self, series: Series) -> pl.Expr:
        rows = series.rows.select("sid", "ts", *series.channels)
        parts = [rows]
        if self.back or self.forward:
            parts = rows.with_columns(_run=(~series.rows["_follows"]).cum_sum()).partition_by("_run", include_key=False)
        try:
            check = self._loaded()
            return pl.lit(pl.concat(_outcomes(check, part, series.name) for part in parts))
        except (Exception, SystemExit, pl.exceptions.PanicException) as error:
            raise SensorlakeError(
                f"The check {self.check} on `{series.name}` raised {type(error).__name__}{self._where(error)}: "
                f"{str(error).strip().partition(chr(10))[0]}. "
                "No verdict was stored for these hours. Mend the check, then run again."
            ) from error

    def _loaded(self) -> Any:
        import pandera.polars as pa

        found: Any = custom_modules.loaded(self.digest)
        for name in self.check.partition(":")[2].split("."):
            found = getattr(found, name)
        if not callable(found):
            raise TypeError("it is neither a pandera Check nor a function that one takes")
        return found if isinstance(found, pa.Check) else pa.Check(found)

    def _where(self, error: BaseException) -> str:
        file = self.check.partition(":")[0].rpartition(".")[2] + ".py"
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename.endswith(f"/{file}")]
        return f" at {file}, line {frames[-1].lineno}" if frames and frames[-1].filename != __file__ else ""


def _outcomes(check: Any, rows: pl.DataFrame, name: str) -> pl.Series:
    """True, false or empty per row. pandera turns empty into one of the others, so it is asked both ways."""
    both = []
    for ignore_na in (True, False):
        asked = copy.copy(check)
        asked.ignore_na = ignore_na
        both.append(asked(rows.lazy(), name).check_output.collect().to_series())
    if len(both[0]) != rows.height or both[0].dtype != pl.Boolean:
        raise ValueError(f"it must give true or false for each of {rows.height} rows, and gave {len(both[0])} values")
    return pl.select(pl.when(both[0] == both[1]).then(both[0])).to_series()
