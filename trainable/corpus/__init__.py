"""Corpora: readers and a simulator, each giving the one prepared form that training maps."""
