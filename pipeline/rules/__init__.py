"""The rules of the lake as pure functions: the fold, lateness, device states, the roster and staleness."""
