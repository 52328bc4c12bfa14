"""Searches among the terms of a least-squares fit. They read no rows."""
