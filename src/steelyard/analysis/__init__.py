"""From measured runs to figures and a decision. Pure: no files, clock or network."""
