"""Exact probabilities, as sums over every type of a small discrete model."""
