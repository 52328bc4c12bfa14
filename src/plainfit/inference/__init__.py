"""Standard errors, tests and comparisons of models."""
