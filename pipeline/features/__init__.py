"""What is computed from refined readings."""
