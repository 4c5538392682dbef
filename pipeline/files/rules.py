"""Rules such as `rh <= 100`, and the code that says which of them a row breaks.

A rule is no `Expression`: its names may hold spaces, a bare word or date is a value, and whole numbers stay exact.
"""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl

from ..model.errors import UsageError, nearest
from ..model.time import TIME
from ..settings.expressions import COMPARISONS

CODE = "audit_error_code"
_WORD_BITS = 64
_OPERATORS = dict(COMPARISONS.values()) | {"=": operator.eq}
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_RULE = re.compile(
    rf"""\s*(?P<column>{_QUOTED}|[^<>=!'"`]*[^<>=!'"`\s])"""
    rf"""(?:\s*(?P<operator>{"|".join(_OPERATORS)})\s*(?P<value>{_QUOTED}|[^<>=!'"`\s]+)|\s+(?i:is not null))\s*"""
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(T.+)?")
_TIME_FORMATS = ["%F", *(f"%FT{clock}{zone}" for clock in ("%H:%M", "%T%.f") for zone in ("", "%#z"))]


@dataclass(frozen=True)
class Rule:
    """A column held against a value or another column. Without an `operator`, it only has to have a value."""

    text: str
    column: str
    operator: str | None
    value: str

    @classmethod
    def parse(cls, text: str) -> "Rule":
        if not (match := _RULE.fullmatch(text)):
            raise UsageError(
                f"`{text}` is no rule. Write a column, one of < <= > >= == !=, and a value, such as 'rh <= 100'; "
                "or 'rh is not null'. Give each condition a --rule of its own."
            )
        return cls(text, _unquoted(match["column"]), match["operator"], match["value"] or "")

    def passes(self, schema: pl.Schema) -> pl.Expr:
        """True or false for every row of a file with these columns: a null or a NaN fails."""
        column = self._column(self.column, schema)
        if self.operator is None or schema[self.column] == pl.Null:
            return column.is_not_null()
        if _kind(schema[self.column]) == "text" and _TIME.fullmatch(self.value) and self.value not in schema:
            # Times that were ingested as text have no order as text: their spellings and zones differ.
            column, schema = _as_time(column), pl.Schema({self.column: TIME})
        return _OPERATORS[self.operator](column, self._operand(schema)).fill_null(False)

    def _column(self, name: str, schema: pl.Schema) -> pl.Expr:
        if name not in schema:
            raise UsageError(f"the rule `{self.text}` needs a column `{name}`. {nearest(name, schema)}")
        column, dtype = pl.nth(schema.names().index(name)), schema[name]
        if dtype in (pl.Categorical, pl.Enum):
            return column.cast(pl.String)
        if getattr(dtype, "time_unit", None) == "ms":
            # polars would round the other side to milliseconds.
            return column.dt.cast_time_unit("us")
        return column.fill_nan(None) if dtype.is_float() else column

    def _operand(self, schema: pl.Schema) -> pl.Expr:
        dtype, word = schema[self.column], _unquoted(self.value)
        if self.value[0] == "`" or (self.value in schema and not _NUMBER.fullmatch(word)):
            other = self._column(word, schema)
            if _kind(schema[word]) == _kind(dtype) or schema[word] == pl.Null:
                return other
        elif (literal := self._literal(dtype, word)) is not None:
            return literal
        remedy = "Put text in quotes." if _kind(dtype) == "text" else "Give a value or a column of that kind."
        raise UsageError(f"the rule `{self.text}` can't hold {_kind(dtype)} against {self.value}. {remedy}")

    def _literal(self, dtype: pl.DataType, word: str) -> pl.Expr | None:
        is_number = bool(_NUMBER.fullmatch(self.value))
        if dtype.is_numeric() and is_number:
            return _number(Decimal(word), dtype)
        if dtype == pl.Boolean and word.lower() in {"true", "false"}:
            return pl.lit(word.lower() == "true")
        if _kind(dtype) == "text":
            # As text "9" lies above "10", and nobody means `null` as four letters.
            return None if is_number or self.value.lower() == "null" else pl.lit(word)
        try:
            # Python would drop the digits beyond a microsecond.
            if isinstance(dtype, pl.Datetime) and not re.search(r"\.\d{6}0*[1-9]", word):
                time = datetime.fromisoformat(word)
                literal = pl.lit(time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC))
                zone = dtype.time_zone
                return literal.dt.convert_time_zone(zone) if zone else literal.dt.replace_time_zone(None)
            return pl.lit(date.fromisoformat(word)) if dtype == pl.Date else None
        except ValueError:
            return None


def error_code(passes: Sequence[pl.Expr]) -> pl.Expr:
    """Bit i is set where rule i fails. Parquet has no integer for more than 64 rules: then it is decimal text."""
    words = [
        pl.sum_horizontal(
            (~each).cast(pl.UInt64) * pl.lit(1 << bit, pl.UInt64)
            for bit, each in enumerate(passes[start : start + _WORD_BITS])
        ).alias(str(start))
        for start in range(0, len(passes), _WORD_BITS)
    ]
    code = words[0] if len(words) == 1 else pl.struct(words).map_batches(_spelled, pl.String, is_elementwise=True)
    return code.alias(CODE)


def _spelled(codes: pl.Series) -> pl.Series:
    words = codes.struct.unnest()
    distinct = words.unique()
    texts = [str(sum(word << int(bit) for bit, word in row.items())) for row in distinct.iter_rows(named=True)]
    spellings = distinct.with_columns(pl.Series(CODE, texts, pl.String))
    return words.join(spellings, on=words.columns, how="left", maintain_order="left")[CODE]


def _as_time(text: pl.Expr) -> pl.Expr:
    """ISO 8601, in UTC unless it says otherwise. Any other text is null."""
    text = text.str.strip_chars().str.replace(" ", "T", literal=True)
    return pl.coalesce(
        text.str.to_datetime(each, time_unit="us", time_zone="UTC", strict=False) for each in _TIME_FORMATS
    )


def _number(number: Decimal, dtype: pl.DataType) -> pl.Expr:
    if not dtype.is_float() and abs(number) < 2**64 and number == number.to_integral_value():
        return pl.lit(int(number))
    return pl.lit(float(number))


def _kind(dtype: pl.DataType) -> str:
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    kinds = {pl.Boolean: "booleans", pl.Date: "dates", pl.Datetime: "times"}
    return "numbers" if dtype.is_numeric() else kinds.get(dtype.base_type(), f"values of type {dtype}")


def _unquoted(word: str) -> str:
    return word[1:-1] if re.fullmatch(_QUOTED, word) else word
