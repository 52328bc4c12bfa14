"""Terms and learnt state, turned into numbers and codes."""
