package: kept_ir
root: Graph
magic: KEPT
version: 1
types:
  Graph:
    fields: {ops: list<Op>, mode: optional<Mode>}
  Mode:
    enum: u8
    values: {Max: 0, Avg: 1}
  Op:
    union: u16
    variants:
      Relu: {tag: 0}
      Rope: {tag: 26, fields: {head_dim: u32, base: {was: theta, type: f32, default: 1e4}}}
