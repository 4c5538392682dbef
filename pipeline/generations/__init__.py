"""Verified publication, for releases, reference datasets and gold tables alike.

A generation is written under a name that is never used again and read back; its manifest follows; and one write, which
succeeds only if nobody else has made it, turns readers to it.
"""
