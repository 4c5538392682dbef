"""Changing what the fold rests on: deciding on amendments, and retracting or rereading deliveries."""
