"""The planner: wiring, shapes, rewrites, lifetimes, then offsets in one arena."""
