"""The hand-written layer over the generated `opwire_halide`."""
