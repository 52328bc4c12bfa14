"""The values behind `steps`. They are summed afresh from the rows, as a hand would sum them."""
