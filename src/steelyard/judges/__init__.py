"""Checks that ask a model: judges, their verifiers, and comparisons of two outputs."""
