"""How a dataset stands: findings, service levels, metrics and alerts. Nothing here commits."""
