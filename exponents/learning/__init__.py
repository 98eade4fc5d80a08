"""Structure learners: from a table of data to a model."""
