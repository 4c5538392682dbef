"""Times and zones as files spell them."""
