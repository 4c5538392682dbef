"""Formats that are not lines of text in columns."""
