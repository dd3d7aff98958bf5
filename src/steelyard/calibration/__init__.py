"""Measuring judges: labels, calibrations, and comparisons of two sets of outputs."""
