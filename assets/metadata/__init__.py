"""What Dagster shows of assets and partitions, and telling it what was committed outside."""
