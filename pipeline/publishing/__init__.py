"""Verified publication: releases, reference datasets and gold tables.

All three are published one way. A generation is written under a name that is never used again and read back; its
manifest follows; and one write, which succeeds only if nobody else has made it, turns readers to it.
"""
