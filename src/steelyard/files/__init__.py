"""Reading and writing the files that users edit, with faults reported by line."""
