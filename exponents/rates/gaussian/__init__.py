"""One crossover of Gaussian nodes (thesis, theorem 4.1). Start at `crossover`."""
