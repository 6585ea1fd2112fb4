"""Judging a text against its record by natural language inference (Dušek and Kasner, 2020)."""
