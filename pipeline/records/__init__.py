"""What people put on record: settings, device events, reviews and acknowledgements."""
