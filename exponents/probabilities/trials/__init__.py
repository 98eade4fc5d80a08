"""Plain trials: draw a sample or its sufficient statistics, learn, and compare."""
