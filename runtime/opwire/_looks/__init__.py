"""Ways to look at a graph or a pipeline: contents, differences and pictures."""
