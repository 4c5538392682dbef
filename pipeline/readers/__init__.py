"""From the bytes of logger files to rows. Formats are told by content, and nothing is guessed silently.

A piece is decoded to tables of cells (`decoding`); columns are matched to channels (`drafts`); times are put in UTC
(`times`, `local_times`); and each row is kept or rejected (`reading`).
"""

from ..formats.piece import Framing, Piece
from .batches import read
from .columns import Column
from .description import Description, describe
from .interface import Reading, Report, Request
from .sheets import framing

__all__ = ["Column", "Description", "Framing", "Piece", "Reading", "Report", "Request", "describe", "framing", "read"]
