"""The probability of a user's event of the empirical distribution: ``event=``."""
