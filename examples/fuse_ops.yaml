# The op of fuse_ops.py.
package: fused_ops
root: Op
types:
  Op:
    union: u16
    variants:
      SiluMul:
        tag: 0
        doc: silu(gate) * up.
        operands: gate, up
