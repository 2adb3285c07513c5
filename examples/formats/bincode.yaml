# The Rust types that this describes are in tests/examples/bincode/src/main.rs.
package: bincode_model
doc: A model of Rust structs and enums, as bincode 1.3's `serialize` writes it.
length: u64
root: Model
types:
  Model:
    fields:
      name: string
      id: u128
      nodes: list<Node>
      metadata: map<string, string>
      weights: map<u32, Tensor>
  Node:
    fields:
      op: Op
      inputs: list<u64>
      label: optional<string>
  Tensor:
    fields:
      dtype: DType
      shape: list<i64>
      data: bytes
      quantization: optional<Quantization>
  Quantization: {fields: {scale: f32, zero_point: i8}}
  DType:
    enum: u32
    values: {F32: 0, F16: 1, I8: 2}
  Op:
    doc: serde numbers the variants of an enum in their order.
    union: u32
    variants:
      Relu: 0
      Scale: {tag: 1, fields: {factor: f64}}
      Conv:
        tag: 2
        fields:
          stride: array<u16; 2>
          padding: optional<array<u16; 2>>
          has_bias: bool
      Constant: {tag: 3, fields: {value: Tensor}}
      If: {tag: 4, fields: {then: list<Node>, otherwise: optional<Node>}}
