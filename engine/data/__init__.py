"""The dataset: features, state trajectories, their origins and recipes, and selections of their frames."""
