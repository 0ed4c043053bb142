"""How well scores find errors: AUROC and its relatives, a bootstrap, and comparisons."""
