"""A dataset's settings for how objects are laid out and encoded."""

from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from .fields import Section, Size

Layout = Literal["packed", "per_device"]
CHUNK_SIZE, PAGE_SIZE, ROW_GROUP_SIZE, OBJECT_SIZE = 16 * 2**20, 256 * 2**10, 128 * 2**20, 128 * 2**20
LEVELS = {"zstd": 22, "lz4": 12}


def layout_for(cadence: timedelta) -> Layout:
    """From about here, one device fills an object of a useful size in a day."""
    return "per_device" if cadence < timedelta(seconds=1) else "packed"


class EncodingOptions(Section):
    layout: Layout = Field("packed", description="Whether devices share objects.")
    codec: Literal["zstd", "lz4"] = Field("zstd", description="The compression inside Parquet objects.")
    codec_level: int = Field(5, ge=1, le=22, description="The level of that compression: zstd to 22, lz4 to 12.")
    chunk_size: Size = Field(CHUNK_SIZE, description="The size of the chunks that the edge cuts, uncompressed.")
    page_size: Size = Field(PAGE_SIZE, description="The size of a Parquet page.")
    row_group_size: Size = Field(ROW_GROUP_SIZE, description="The size of a Parquet row group, uncompressed.")
    object_size: Size = Field(OBJECT_SIZE, description="The size that objects aim at; none is twice as large.")

    @model_validator(mode="after")
    def _level_exists(self) -> Self:
        if self.codec_level > LEVELS[self.codec]:
            raise ValueError(f"{self.codec} has levels up to {LEVELS[self.codec]}. Lower `codec_level`.")
        return self
