"""Rows to stored files: their encoding, their manifests, and which are too small."""
