"""``Q``, the empirical distribution in which users write events and scores, and its quantities."""
