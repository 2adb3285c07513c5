package: gguf_file
doc: A little-endian GGUF model, as the ggml project specifies it.
magic: GGUF
version: {value: 3, oldest: 2}
length: u64
root: Model
types:
  Model:
    fields:
      tensor_count: u64
      metadata: map<string, Value>
      tensors: {type: list<Tensor>, count: tensor_count}
      data:
        type: bytes<rest>
        pad: {to: len(tensors) and 32 or 1}
        doc: For a file that sets general.alignment, put that number in place of 32.
  Tensor:
    fields:
      name: string
      shape: {type: "list<u64, u32>", doc: The dimension that varies fastest comes first.}
      type: TensorType
      offset: {type: u64, doc: From the start of the data.}

  Value:
    union: u32
    variants:
      UInt8: {tag: 0, type: u8}
      Int8: {tag: 1, type: i8}
      UInt16: {tag: 2, type: u16}
      Int16: {tag: 3, type: i16}
      UInt32: {tag: 4, type: u32}
      Int32: {tag: 5, type: i32}
      Float32: {tag: 6, type: f32}
      Bool: {tag: 7, type: bool}
      String: {tag: 8, type: string}
      Array: {tag: 9, type: Items}
      UInt64: {tag: 10, type: u64}
      Int64: {tag: 11, type: i64}
      Float64: {tag: 12, type: f64}
  Items:
    union: u32
    variants:
      UInt8s: {tag: 0, type: list<u8>}
      Int8s: {tag: 1, type: list<i8>}
      UInt16s: {tag: 2, type: list<u16>}
      Int16s: {tag: 3, type: list<i16>}
      UInt32s: {tag: 4, type: list<u32>}
      Int32s: {tag: 5, type: list<i32>}
      Float32s: {tag: 6, type: list<f32>}
      Bools: {tag: 7, type: list<bool>}
      Strings: {tag: 8, type: list<string>}
      Arrays: {tag: 9, type: list<Items>}
      UInt64s: {tag: 10, type: list<u64>}
      Int64s: {tag: 11, type: list<i64>}
      Float64s: {tag: 12, type: list<f64>}

  TensorType:
    enum: u32
    open: true
    values: {
      F32: 0, F16: 1, Q4_0: 2, Q4_1: 3, Q5_0: 6, Q5_1: 7, Q8_0: 8, Q8_1: 9, Q2_K: 10,
      Q3_K: 11, Q4_K: 12, Q5_K: 13, Q6_K: 14, Q8_K: 15, IQ2_XXS: 16, IQ2_XS: 17,
      IQ3_XXS: 18, IQ1_S: 19, IQ4_NL: 20, IQ3_S: 21, IQ2_S: 22, IQ4_XS: 23, I8: 24,
      I16: 25, I32: 26, I64: 27, F64: 28, IQ1_M: 29, BF16: 30, TQ1_0: 34, TQ2_0: 35,
      MXFP4: 39, NVFP4: 40, Q1_0: 41,
    }
