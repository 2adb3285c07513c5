"""The native backend: stretches of C steps, with NumPy for the ops between them."""

from opwire._backends.native.backend import NativeBackend

__all__ = ["NativeBackend"]
