"""Other tools' suites, converted without running anything."""
