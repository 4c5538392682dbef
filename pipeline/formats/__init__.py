"""Bytes to cells and back, a module per format. Nothing here knows of a sid, a channel or a lake."""
