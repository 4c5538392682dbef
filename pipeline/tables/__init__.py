"""Rows in objects: reading them as of a snapshot, packing new ones, and knowing which are stale."""
