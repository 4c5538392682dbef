"""The fields of a line. One pattern per separator serves both single lines and whole columns of them."""

import re
from functools import cache

import polars as pl

# Any white space; the same, but a date and its time of day are one field; two spaces or more.
SPACE, SPACE_BUT_TIME, SPACES = " ", " T", "  "
DELIMITERS = ("\t", ";", "|", ",")
SEPARATORS = (*DELIMITERS, SPACE, SPACE_BUT_TIME, SPACES)

_QUOTED = '"(?:[^"]|"")*"'
_WORD = r"\S+(?: [(\[][^\d)\]][^)\]]{0,40}[)\]])?"
_SPACED = {
    SPACE: rf"{_QUOTED}|\d+:[\d:.]+ [AaPp][Mm]\b|{_WORD}",
    SPACE_BUT_TIME: rf"{_QUOTED}|\d+[-/.]\w+[-/.]\d+ +\d+:\S+(?: [AaPp][Mm]\b)?|{_WORD}",
    SPACES: r"\S+(?: \S+)*",
}
PADDING = " \t\xa0"


@cache
def _pattern(separator: str) -> str:
    """Matches a field; for a delimiter, with the delimiter that ends it."""
    return _SPACED.get(separator) or f"(?: *{_QUOTED} *|[^{separator}]*)[{separator}]"


def split(line: str, separator: str) -> list[str]:
    """The fields, without quotes and padding."""
    if separator in _SPACED:
        found = re.findall(_pattern(separator), line)
    elif '"' in line:
        found = [field[:-1] for field in re.findall(_pattern(separator), line + separator)]
    else:
        return [field.strip(PADDING) for field in line.split(separator)]
    return [_unquoted(field.strip(PADDING)) for field in found]


def _unquoted(field: str) -> str:
    if len(field) > 1 and field[0] == field[-1] == '"':
        return field[1:-1].replace('""', '"').strip(PADDING)
    return field


def split_all(lines: pl.Series, separator: str) -> pl.Series:
    """The fields of each line as a list, without quotes."""
    has_quotes = lines.str.contains('"', literal=True).any()
    field = pl.element()
    if separator in _SPACED:
        found = lines.str.extract_all(_pattern(separator))
    elif has_quotes:
        found, field = (lines + separator).str.extract_all(_pattern(separator)), field.str.strip_suffix(separator)
    else:
        found = lines.str.split(separator)
    if not has_quotes:
        return found
    field = field.str.strip_chars(PADDING)
    is_quoted = field.str.starts_with('"') & field.str.ends_with('"') & (field.str.len_bytes() > 1)
    inner = field.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    return found.list.eval(pl.when(is_quoted).then(inner).otherwise(field))


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    n = len(cells)
    while n and not cells[n - 1]:
        n -= 1
    return cells[:n]
