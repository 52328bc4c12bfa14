"""What a model says of new rows."""
