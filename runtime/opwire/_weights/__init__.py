"""Weights: typed tensors, the files that hold them, and their names in a graph."""
