"""Metrics for systems that give scores."""
