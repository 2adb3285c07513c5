"""Language models: a family turns a file's metadata into a graph, which then runs."""
