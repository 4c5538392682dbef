"""The checks that settings can name, one to a module."""
