"""From the bytes of logger files to rows. Formats are told by content, and nothing is guessed silently."""

from .interface import Framing, Piece, Reading, Report, Request
from .reading import framing, read

__all__ = ["Framing", "Piece", "Reading", "Report", "Request", "framing", "read"]
