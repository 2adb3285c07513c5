"""A stored tensor: its bytes where they lie, and how to read them as numbers."""
