"""Ising models on any graph: exact tables, exact samples and the random-graph ensemble."""
