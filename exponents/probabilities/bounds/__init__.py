"""Proven upper bounds on the probability of error."""
