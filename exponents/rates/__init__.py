"""I-projections solved to any precision, with a certificate or a bracket."""
