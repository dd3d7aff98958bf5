"""The SQLite file under .steelyard/ that keeps runs, the cache and the inbox."""
