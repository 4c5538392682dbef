"""Questions put to a snapshot: tables, differences and traces. Nothing here writes."""
