"""The commands that put a person's word on record."""
