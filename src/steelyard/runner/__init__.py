"""Runs the cases through the system and the checks."""
