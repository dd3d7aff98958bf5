"""Whether a run may pass: the comparison with its baseline, and the rules that need none."""
