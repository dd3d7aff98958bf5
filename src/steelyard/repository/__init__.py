"""What git and ssh-keygen know about a suite and its baseline."""
