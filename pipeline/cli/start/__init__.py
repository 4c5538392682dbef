"""The commands that need no project yet."""
