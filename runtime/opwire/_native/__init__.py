"""The C source of the native backend, and `engine`, the extension built from it.

engine.c          the Python module: the Engine type, repacking and sizes
program.c         the Program type, which checks each step that it is given
steps.h           what a step is; matmul.c, attention.c and rowwise.c run them
pool.c            threads
formats.c         GGUF's blocks, repacked into the strips of layout.h
kernels.h         the inner loops, as one table for each instruction set
"""
