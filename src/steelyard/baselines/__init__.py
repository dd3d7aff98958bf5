"""The baseline file: its format, its integrity and its line of descent."""
