"""Trials with missing cells, where each pair is scored on the rows that hold both its ends."""
