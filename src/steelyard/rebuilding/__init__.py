"""Finding the change that broke a run, by running other versions of its system in a temporary copy."""
