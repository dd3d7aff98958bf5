"""Would the suite notice? Faults are made on purpose, and shown to the real gate."""
