"""The derived tables that only some settings ask for."""
