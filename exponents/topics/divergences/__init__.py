"""How far apart two models are: divergence, its Euclidean form, and Chernoff information."""
