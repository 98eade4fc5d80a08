"""Distributions: validation, sampling and inference."""
