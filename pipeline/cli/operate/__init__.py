"""The commands that run a lake and keep it up."""
