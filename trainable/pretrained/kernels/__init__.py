"""Quicker and leaner ways of a few of torch's functions. They need no change to a model."""
