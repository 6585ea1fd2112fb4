"""The rows of a run's tables: the selected checkpoints, with their test scores and names."""
