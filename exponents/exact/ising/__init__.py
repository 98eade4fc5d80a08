"""Exact results and bounds for Ising models."""
