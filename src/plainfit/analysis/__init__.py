"""Values worked out from a fit, with no layout."""
