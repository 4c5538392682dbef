"""The four file tools, one to a module."""
