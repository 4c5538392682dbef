"""A dataset's settings for how objects are laid out and encoded."""

from typing import Literal

from pydantic import Field

from .fields import Section, Size


class EncodingOptions(Section):
    layout: Literal["packed", "per_device"] = Field("packed", description="Whether devices share objects.")
    codec: Literal["zstd", "lz4"] = Field("zstd", description="The compression inside Parquet objects.")
    codec_level: int = Field(5, ge=1, le=22, description="The level of that compression.")
    page_size: Size = Field(256 * 2**10, description="The size of a Parquet page.")
    row_group_size: Size = Field(128 * 2**20, description="The size of a Parquet row group, uncompressed.")
    object_size: Size = Field(128 * 2**20, description="The size that compaction aims at.")
