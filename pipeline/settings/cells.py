"""A channel's settings for cells that hold words where numbers belong."""

from pydantic import Field, FiniteFloat

from .fields import Section


class CellOptions(Section):
    words: dict[str, FiniteFloat] = Field(
        {}, description="The number, in the files' unit, that each word stands for, such as {T: 0, '<0.5': 0.25}."
    )
