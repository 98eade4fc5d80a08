"""Approximations for large samples."""
