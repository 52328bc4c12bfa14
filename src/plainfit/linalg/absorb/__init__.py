"""The normal equations of factors with very many levels, solved on counts and never on rows."""
