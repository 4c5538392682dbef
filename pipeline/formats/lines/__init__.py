"""Formats of lines that say for themselves what their columns are, and that may grow."""
