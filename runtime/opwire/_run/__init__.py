"""The executor and its backends, which run a plan."""
