"""Trials, importance sampling and enumeration."""
