"""Checks that are proposed from the stored readings, and written into the settings file."""
