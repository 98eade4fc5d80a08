"""Closed forms, derived from the definitions."""
