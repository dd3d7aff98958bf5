"""The pipelines that `init --ci` writes."""
