"""The network report: one HTML file that needs no network."""
