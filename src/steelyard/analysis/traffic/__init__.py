"""Production traffic, in periods or arms: the figures of each, and whether one is worse than those it is held to."""
