"""Quicker attention and dropout for a CPU, swapped in without any change to a model.

`python -m benchmarks.kernels` measures what each saves.
"""
