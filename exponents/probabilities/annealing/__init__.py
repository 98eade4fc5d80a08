"""Rare errors by sequential Monte Carlo: populations of samples are carried into the error."""
