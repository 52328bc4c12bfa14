"""What each variable does, whatever terms it is in: `effects`, `means` and `estimate`."""
