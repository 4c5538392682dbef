"""How a dataset stands: findings, service levels and metrics. Nothing here writes."""
