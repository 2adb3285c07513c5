"""What a model file means: its family, its sizes, and its weights by name."""
