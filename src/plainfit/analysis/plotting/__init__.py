"""The values that plots and the report draw."""
