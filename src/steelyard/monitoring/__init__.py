"""Grading the rows of a production log, and turning what is kept of them into the figures of each group."""
