"""Importance sampling, from laws tilted to the minimisers of the crossovers."""
