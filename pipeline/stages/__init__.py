"""The steps that write: each decides from a snapshot, and commits all of its work or none."""
