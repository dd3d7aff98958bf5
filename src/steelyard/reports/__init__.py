"""A run's result as people and CI systems read it."""
