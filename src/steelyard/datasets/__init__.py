"""Cases and recorded outputs, read from users' files."""
