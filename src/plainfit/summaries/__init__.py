"""Summaries of a block that merge with those of the next."""
