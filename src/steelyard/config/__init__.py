"""The suite: what users may write in steelyard.yaml, and the plan of a run made from it."""
