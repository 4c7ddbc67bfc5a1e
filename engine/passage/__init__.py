"""First-passage times and their distributions, transition path theory, and weighted-ensemble sampling."""
