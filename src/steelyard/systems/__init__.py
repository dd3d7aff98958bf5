"""The system under test, in each of its forms."""
