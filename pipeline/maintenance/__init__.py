"""Keeping a lake small and sound: compaction, retention and verification."""
