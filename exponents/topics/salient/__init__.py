"""Salient subsets: which nodes tell two distributions apart, and how soon samples show it."""
