"""Formats that are more than lines of cells: JSON and its kin, workbooks, Parquet, NetCDF, and archives of any.

`format_of`, `table_of` and `grids` turn bytes into cells, and ask nothing of them. `decode` adds a source's settings.
"""

from .archives import unpack
from .formats import format_of, table_of
from .messages import select
from .pieces import decode, framing
from .workbook import grids

__all__ = ["decode", "format_of", "framing", "grids", "select", "table_of", "unpack"]
