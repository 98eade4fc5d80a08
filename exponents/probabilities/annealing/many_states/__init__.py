"""A crossover of informations among nodes with many states, where one tilt is not enough."""
