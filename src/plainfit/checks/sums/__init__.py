"""The sums and rows that the checks rest on."""
