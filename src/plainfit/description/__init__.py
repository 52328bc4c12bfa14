"""A table's columns, before any model."""
