"""Restating what an older release stored by today's rules. `references.restated` is the only way in."""
