"""Limits on every learner: any of them is also a test between the model and a rival."""
