"""One reader for each outside dialect, shared by providers, transcripts, streams, traces and `record_call`.

Start at `messages.py`, `replies.py`, `events.py` or `spans/`, which choose the dialect. Each reader lists what it
knows. Whatever is on no list comes back as unknown, and is never passed over.
"""
