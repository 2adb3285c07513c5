"""The planner: wiring, then shapes, then lifetimes, then offsets in one arena."""
