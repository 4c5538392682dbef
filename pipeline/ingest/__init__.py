"""From the inbox to `lake_raw`: deliveries are cut, read, kept and folded in, and windows close."""
