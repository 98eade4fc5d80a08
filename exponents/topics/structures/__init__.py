"""The hardest and easiest trees for given edge parameters (thesis, chapter 4)."""
