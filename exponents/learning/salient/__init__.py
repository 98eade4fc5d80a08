"""Finding the few nodes on which two distributions differ most."""
