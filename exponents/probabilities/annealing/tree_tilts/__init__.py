"""Errors of several crossovers, reached by tilting the model towards a random wrong tree."""
