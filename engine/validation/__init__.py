"""Model validation: intervals, the lag scan, the Chapman-Kolmogorov test, convergence with data, and comparison."""
