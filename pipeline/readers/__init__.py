"""From the bytes of logger files to rows. Formats are told by content, and nothing is guessed silently.

A piece is decoded to sheets of cells (`sheets`, and for text `layout`); columns are matched to devices and channels
(`mapping`); times are put in UTC (`time`); and each row is kept or rejected (`batches`).
"""

from ..formats.piece import Framing, Piece
from .batches import read
from .columns import Column
from .description import Description, describe
from .interface import Reading, Report, Request
from .sheets import framing

__all__ = ["Column", "Description", "Framing", "Piece", "Reading", "Report", "Request", "describe", "framing", "read"]
