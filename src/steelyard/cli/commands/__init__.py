"""The commands. `cli/app.py` lists them."""
