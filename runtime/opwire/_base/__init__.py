"""Errors, limits, argument checks and files, which every other layer uses."""
