"""The linear program of a quantile fit, and its covariance."""
