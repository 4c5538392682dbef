"""Questions put to a snapshot. Nothing here writes to the lake."""
