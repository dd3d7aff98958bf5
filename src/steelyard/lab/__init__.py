"""Judgement of an agent's evidence, with no code run and no network."""
