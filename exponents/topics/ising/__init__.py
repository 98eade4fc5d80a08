"""Guarantees, limits and experiments for learning Ising models."""
