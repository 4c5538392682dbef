"""Where the table is in a text or a grid, and how its rows split into cells."""
