"""Releases: frozen, citable versions of a dataset."""
