"""Learning what a Python system or check depends on, by watching it run."""
