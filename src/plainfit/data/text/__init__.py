"""What the cells of a text column mean: numbers, dates or labels."""
