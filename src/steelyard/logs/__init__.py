"""Production logs: the one reader of them, and the grouping of their questions into topics."""
