"""Which device a row is from, and which of its cells feed which channel."""
