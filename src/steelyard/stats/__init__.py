"""Statistics that know nothing of Steelyard. Pure: arrays in, numbers out."""
