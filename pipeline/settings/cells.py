"""A channel's settings for cells that hold words where numbers belong."""

from typing import Any

from pydantic import Field, FiniteFloat, field_validator

from .fields import Section

# YAML makes a truth of each of these keys, and forgets which it was.
_TRUTHS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


def plain_word(word: str) -> str:
    """What is compared of a word: not its case, its spaces or its decimal mark."""
    return "".join(word.split()).lower().replace(",", ".")


class CellOptions(Section):
    words: dict[str, FiniteFloat | None] = Field(
        {},
        description="The number, in the files' unit, that each word or code stands for, such as "
        "{T: 0, '<0.5': 0.25, -1: 0}. With null it is missing.",
    )
    below_limit: float | None = Field(
        None, ge=0, le=1, description="The share of its limit that a cell such as `<0.5` counts as, often 0.5."
    )

    @field_validator("words", mode="before")
    @classmethod
    def _are_distinct(cls, words: Any) -> Any:
        if not isinstance(words, dict):
            return words
        spelled, first = {}, dict[str, str]()
        for key, number in words.items():
            for word in _TRUTHS[key] if isinstance(key, bool) else ("null" if key is None else str(key),):
                spelled[word] = number
                if spelled[other := first.setdefault(plain_word(word), word)] != number:
                    raise ValueError(f"`{other}` and `{word}` are one word, as case and spaces don't count. Keep one.")
        return spelled
