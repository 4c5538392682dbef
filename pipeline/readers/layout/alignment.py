"""Text that is aligned with spaces: a blank cell leaves no field, so only its place under the names shows it."""

import re
from collections.abc import Sequence

import polars as pl

from .fields import split_all

# Where each name starts and ends in its line.
Spans = tuple[tuple[int, int], ...]
_JOINT = "\x01"


def spans_of(line: str, names: Sequence[str]) -> Spans:
    """Empty where places mean nothing, as with tabs."""
    spans, at = list[tuple[int, int]](), 0
    for name in names:
        if "\t" in line or not name or (start := line.find(name, at)) < 0:
            return ()
        spans.append((start, at := start + len(name)))
    return tuple(spans)


def words_over(line: str, spans: Spans) -> list[str]:
    """The words of another line of the head, column by column. Empty unless nearly each stands at just one name.

    A word between two names starts a phrase that is wider than the name to its right.
    """
    cells, words, n_astray = [""] * len(spans), list(re.finditer(r"\S+", line)), 0
    for word in words:
        at = [n for n, (start, end) in enumerate(spans) if word.start() < end and start < word.end()]
        if len(at) != 1:
            n_astray, at = n_astray + 1, at[-1:] or [n for n, (start, _) in enumerate(spans) if start >= word.end()]
        if not at or n_astray > len(words) // 5:
            return []
        cells[at[0]] = f"{cells[at[0]]} {word[0]}".strip()
    return cells


def with_blanks(lines: pl.Series, fields: pl.Series, separator: str, spans: Spans, n_leading: int) -> pl.Series:
    """The fields, with a null for each blank cell of the lines whose every field stands under a name of its own.

    The first `n_leading` fields end with the time, which may be wider than its name, and are taken in their order.
    """
    has_words = lines.str.contains(r"\p{L} \p{L}")
    doubtful = ((fields.list.len() != len(spans)) | has_words).arg_true()
    if doubtful.is_empty() or n_leading >= len(spans):
        return fields
    texts = lines.gather(doubtful)
    placed = _placed(texts, fields.gather(doubtful), spans, n_leading)
    if has_words.any():
        joined = texts.str.replace_all(r"(\p{L}) (\p{L})", f"$1{_JOINT}$2")
        words = split_all(joined, separator).list.eval(pl.element().str.replace_all(_JOINT, " ", literal=True))
        placed = placed.zip_with(placed.is_not_null(), _placed(texts, words, spans, n_leading))
    found = pl.DataFrame({"index": doubtful, "placed": placed})
    rows = fields.to_frame("fields").with_row_index().join(found, on="index", how="left", maintain_order="left")
    return rows.select(pl.coalesce("placed", "fields")).to_series()


def _placed(lines: pl.Series, fields: pl.Series, spans: Spans, n_leading: int) -> pl.Series:
    """Null for a line that doesn't keep to the columns."""
    rows = pl.DataFrame({"line": lines, "fields": fields}).with_columns(taken=n_leading, fits=True, last_end=0)
    line, field, taken = pl.col("line"), pl.col("fields").list, pl.col("taken")
    for at, (start, end) in enumerate(spans[n_leading:], n_leading):
        under = line.str.slice(start, end - start).str.strip_chars()
        cell, is_filled = field.get(taken, null_on_oob=True), under != ""
        rows = rows.with_columns(
            pl.when(is_filled).then(cell).alias(f"{at}"),
            taken=taken + is_filled,
            fits=pl.col("fits") & (~is_filled | cell.str.contains(under, literal=True).fill_null(False)),
            last_end=pl.when(is_filled).then(end).otherwise("last_end"),
        )
    # Without its last cell, a line may have been cut short: it must end in padding, or flush with a name.
    is_whole = pl.col(f"{len(spans) - 1}").is_not_null() | line.str.ends_with(" ")
    is_whole |= line.str.len_chars() == pl.col("last_end")
    cells = pl.concat_list(field.head(n_leading), *(f"{at}" for at in range(n_leading, len(spans))))
    return rows.select(pl.when(pl.col("fits") & is_whole & (taken == field.len())).then(cells)).to_series()
