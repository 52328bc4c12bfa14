"""From a formula and a table to a Fit: a frozen record of design, moments and solution."""
