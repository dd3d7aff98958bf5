"""OpenTelemetry spans: OTLP's JSON, where each convention puts things, and what one span says."""
