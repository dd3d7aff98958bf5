"""Trying a grader on answers whose score is known."""
