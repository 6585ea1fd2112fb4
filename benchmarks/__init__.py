"""The product's speed, measured against a plain implementation that computes the same results."""
