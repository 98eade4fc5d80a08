"""Sanov's rate of any event of the empirical distribution; `projection` is the way in."""
