"""The signals layer."""
