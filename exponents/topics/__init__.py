"""One folder a subject, with its verbs, solvers and results."""
