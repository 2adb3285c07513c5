"""Ways to look at a graph: its contents, its differences, and pictures of it."""
