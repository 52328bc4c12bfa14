"""Text, prose, plots and pages. A subject's numbers lie beside its wording or drawing."""
