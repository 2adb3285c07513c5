"""Inspect a graph or a pipeline: contents, differences and pictures."""
