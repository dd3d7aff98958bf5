"""Code checks and the lab's assertions. Pure: no files, clock or network."""
