"""The native backend: runs of C steps, with NumPy for the ops between them."""
