"""Numbers that say what they are, and tables of them."""
