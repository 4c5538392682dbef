"""Words and codes that stand for numbers: `<0.5`, `T` for a trace, the points of the compass, KNMI's -1."""

import re

import polars as pl

from ...settings import Channel
from ...settings.cells import plain_word
from ..numbers import floats_in

_POINTS = ("n", "nne", "ne", "ene", "e", "ese", "se", "sse", "s", "ssw", "sw", "wsw", "w", "wnw", "nw", "nnw")
_NAMES = {"n": "north", "e": "east", "s": "south", "w": "west"}
_COMPASS: dict[str, float | None] = {
    spelling: 22.5 * at
    for at, point in enumerate(_POINTS)
    for first, rest in [(_NAMES[point[0]], "".join(_NAMES[letter] for letter in point[1:]))]
    for spelling in (point, first + rest, f"{first}-{rest}".strip("-"))
}
_COMPASS |= dict.fromkeys(("calm", "vrb", "var", "variable"))
_BELOW = r"^\s*(?:<=?|≤)\s*([\d.,])"
# As in `(0=calm, 990=variable)` and `(-1 for <0.05 mm)`.
_CODE = r"(?<![\w.])(-?\d+)(?: ?= ?| for | voor )((?:(?! -?\d+ ?=)[^,;()])+)"


def _plain(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all(r"\s+", "").str.to_lowercase().str.replace_all(",", ".", literal=True)


def _numbers_of(channel: Channel) -> dict[str, float | None]:
    """By word. Codes are left out: they are matched as numbers, however they are spelled."""
    given = {plain_word(word): number for word, number in channel.words.items() if not floats_in([word])}
    if channel.kind != "direction":
        return given
    factor, _ = channel.conversion(None)
    return {point: degrees and degrees / factor for point, degrees in _COMPASS.items()} | given


def codes_of(channel: Channel) -> dict[float, float | None]:
    return {code: number for word, number in channel.words.items() for code in floats_in([word])}


def without_words(cells: pl.Series, channel: Channel) -> pl.Series:
    """What is left to be read as numbers: of `<0.5`, the limit."""
    if cells.dtype != pl.String:
        return cells
    if words := _numbers_of(channel):
        cells = cells.set(_plain(cells).is_in(list(words)).fill_null(False), None)
    return cells if channel.below_limit is None else cells.str.replace(_BELOW, "$1")


def with_words(numbers: pl.Series, cells: pl.Series, channel: Channel) -> pl.Series:
    """`numbers` were read from these cells `without_words`."""
    if not (channel.words or channel.kind == "direction" or channel.below_limit is not None):
        return numbers
    value = number = pl.lit(numbers)
    if codes := codes_of(channel):
        value = number.replace(codes)
    if cells.dtype == pl.String:
        if channel.below_limit is not None:
            value = pl.when(cells.str.contains(_BELOW)).then(number * channel.below_limit).otherwise(value)
        value = value.fill_null(
            _plain(cells).replace_strict(_numbers_of(channel), default=None, return_dtype=pl.Float64)
        )
    return pl.select(pl.when(value == 0).then(0.0).otherwise(value)).to_series()


def is_compass(texts: pl.Series) -> bool:
    """Whether these are points of the compass, and more of them than a hemisphere's two."""
    words = _plain(texts.drop_nulls())
    points = words.filter(words.is_in(list(_COMPASS)))
    return 10 * len(points) >= 9 * len(words) and (points.n_unique() > 2 or bool((points.str.len_bytes() > 1).any()))


def is_about_a_limit(texts: pl.Series, *, has_numbers: bool) -> pl.Series:
    """Which cells say that a number lay beyond what can be measured. Without numbers beside it, `T` may be true."""
    return _plain(texts).str.contains(r"^[<>≤≥]=?-?[\d.]|^(?:trace|bdl|<[a-z]{2,3})$" + "|^tr?$" * has_numbers)


def codes_in(description: str | None) -> dict[str, str]:
    """What a column's legend says that certain numbers mean."""
    return {code: meaning.strip() for code, meaning in re.findall(_CODE, description or "")}
