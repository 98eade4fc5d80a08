"""The public verbs: each chooses a route and returns a result."""
