"""The C source of the native backend, and `engine`, the extension built from it.

engine.c          the Python module: the Engine type, repacking and sizes
program.c         the Program type, a list of steps that runs in one call
steps.c           the table of the kinds of step, and each light kind's check and run
matmul.c          the check and run of matrix products; attention.c has attention's
layer_steps.c     the light float32 layers, and convolution.c the heavy ones
quantized_steps.c the 8-bit layers; recurrent.c has the recurrent ones
pool.c            threads
formats.c         stored blocks, repacked into the strips of layout.h
kernels.h         the inner loops, as one table for each instruction set
layers.h          the part of that table that the float32 layers use
quantized.h       the part that the 8-bit layers use
kernels_*.c       those tables, of which kernels.c finds the usable ones
integer_*.h       products on rounded tokens, with blocks from avx2_*.h or neon_*.h
generic_*.h       the loops that every instruction set compiles for its own vectors
basics.h, clock.h macros, arithmetic and the time
"""
