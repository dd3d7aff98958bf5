"""A run split over several machines."""
