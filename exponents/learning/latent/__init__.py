"""Learning trees with hidden nodes: distances, then a shape, then parameters."""
