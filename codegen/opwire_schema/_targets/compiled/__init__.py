"""What the Rust and C++ targets share: names, the shapes of values, and codec steps."""
