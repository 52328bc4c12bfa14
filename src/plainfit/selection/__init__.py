"""How `auto` finds a formula: a sample, the columns to try, their forms, and the search."""
