"""The lasso, ridge and the elastic net, solved exactly from cross products."""
