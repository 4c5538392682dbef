"""From the cells of the time columns to UTC."""
