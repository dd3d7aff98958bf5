"""OpenTelemetry traces as evidence: what they say that a system did, and exported files."""
