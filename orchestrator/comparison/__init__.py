"""From scores to verdicts: whether a difference between two systems is more than luck."""
