"""Fits that start from least squares and find other coefficients."""
