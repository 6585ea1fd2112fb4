"""A prepared corpus: its arrays, its files on disk, and its encoding in a model's vocabulary."""
