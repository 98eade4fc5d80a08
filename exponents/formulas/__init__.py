"""Scalar formulas and information measures, each written once for every arithmetic."""
