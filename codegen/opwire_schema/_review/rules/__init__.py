"""The comparison of two schemas, and the rules that rate each difference."""
