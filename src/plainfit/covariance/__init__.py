"""The kinds of standard errors."""
