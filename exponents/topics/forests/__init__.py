"""The errors, risk and sample complexity of learning forests (thesis, chapter 5)."""
