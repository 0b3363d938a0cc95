"""The official scoring rule, as sums of per-item counts. NumPy only."""
