"""From `lake_raw` to `lake_refined` and `lake_feature`: whatever is stale is computed again, whole."""
