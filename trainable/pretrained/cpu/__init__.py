"""Quicker ways of a few of torch's functions on a CPU, which any model takes up unchanged."""
