"""The vocabulary that every other layer shares: times, flags, units, errors and manifests."""
