# The graph format as glia's own schema would have it. src/graph/ is generated from it:
#
#     opwire-schema generate graph.yaml -o src --target rust-module
package: graph
doc: A graph of ops, and its codec.
root: Graph
rust:
  types:
    u32: usize
    array<u32; 2>: (usize, usize)
    array<u32; 3>: (usize, usize, usize)

types:
  Graph:
    fields: {nodes: list<Node>}

  Node:
    fields:
      id: u32
      op: Op
      inputs: list<string>
      outputs: list<string>
      backend_hint: optional<BackendHint>
    rust:
      unstored: {attrs: "std::collections::HashMap<String, String>"}

  Op:
    union: u16
    variants:
      Matmul: 0
      Add: 1
      Mul: 2
      Sub: 3
      Div: 4
      Transpose: {tag: 5, fields: {perm: list<u32>}}
      Reshape: {tag: 6, fields: {shape: list<i64>}}
      Permute: {tag: 7, fields: {dims: list<u32>}}
      Concat: {tag: 8, fields: {axis: u32}}
      Split: {tag: 9, fields: {axis: u32, sizes: list<u32>}}
      Chunk: {tag: 10, fields: {axis: u32, chunks: u32}}
      Clamp: {tag: 11, fields: {min: optional<f32>, max: optional<f32>}}
      NanToNum: {tag: 12, fields: {nan: f32, posinf: f32, neginf: f32}}
      Sdpa:
        tag: 20
        fields: {num_heads: u32, kv_heads: u32, head_dim: u32, causal: bool}
      SdpaCross: {tag: 21, fields: {num_heads: u32, head_dim: u32}}
      SdpaWindow: {tag: 22, fields: {num_heads: u32, head_dim: u32, window_size: u32}}
      KvCache: 23
      KvCompress: {tag: 24, fields: {head_dim: u32, bits: u32}}
      KvDecompress: {tag: 25, fields: {head_dim: u32, bits: u32}}
      Rope: {tag: 26, fields: {head_dim: u32, rope_dim: u32, base: f32}}
      SinusoidalEmbed: {tag: 27, fields: {dim: u32}}
      RelativePosEmbedding: {tag: 28, fields: {num_buckets: u32}}
      RmsNorm: {tag: 40, fields: {eps: f32}}
      LayerNorm: {tag: 41, fields: {eps: f32}}
      BatchNorm: {tag: 42, fields: {eps: f32, momentum: f32}}
      GroupNorm: {tag: 43, fields: {num_groups: u32, eps: f32}}
      InstanceNorm: {tag: 44, fields: {eps: f32}}
      AdaLN: 45
      Silu: 60
      Gelu: {tag: 61, fields: {approximate: bool}}
      GeGlu: 62
      SwiGlu: 63
      Glu: 64
      Relu: 65
      LeakyRelu: {tag: 66, fields: {slope: f32}}
      PRelu: 67
      Sigmoid: 68
      Tanh: 69
      Softmax: {tag: 70, fields: {dim: i32}}
      Conv1d:
        tag: 80
        fields: {kernel: u32, stride: u32, padding: u32, dilation: u32, groups: u32}
      Conv2d:
        tag: 81
        fields:
          kernel: array<u32; 2>
          stride: array<u32; 2>
          padding: array<u32; 2>
          dilation: array<u32; 2>
          groups: u32
      Conv3d:
        tag: 82
        fields:
          kernel: array<u32; 3>
          stride: array<u32; 3>
          padding: array<u32; 3>
          dilation: array<u32; 3>
          groups: u32
      ConvTranspose2d:
        tag: 83
        fields: {kernel: array<u32; 2>, stride: array<u32; 2>, padding: array<u32; 2>}
      CausalConv1d: {tag: 84, fields: {kernel: u32}}
      DepthwiseConv: {tag: 85, fields: {kernel: u32, stride: u32}}
      Pool:
        tag: 86
        fields:
          mode: PoolMode
          kernel: array<u32; 2>
          stride: array<u32; 2>
          padding: array<u32; 2>
      Interpolate: {tag: 100, fields: {mode: InterpolateMode, scale: f32}}
      PixelShuffle: {tag: 101, fields: {upscale_factor: u32}}
      PixelUnshuffle: {tag: 102, fields: {downscale_factor: u32}}
      PatchEmbed: {tag: 103, fields: {patch_size: u32}}
      Unpatchify: 104
      TokenEmbed: 120
      PosEmbed: 121
      NoiseSchedule: 140
      FlowStep: 141
      Quantize: {tag: 142, fields: {dtype: DType}}
      Dequantize: 143
      Sample: {tag: 144, fields: {method: SampleMethod}}
      LoraApply: {tag: 160, fields: {rank: u32, alpha: f32}}
      Kron: 161
      MatrixInverse: 162
      FusedNormMatmul: {tag: 180, fields: {eps: f32}}
      FusedSkipNorm: {tag: 181, fields: {eps: f32}}
      FusedSwiGlu: 182
      FlashAttention: {tag: 183, fields: {num_heads: u32, kv_heads: u32, head_dim: u32}}
      Argmax: {tag: 199, fields: {dim: i32}}

  SampleMethod:
    union: u8
    fallback: Greedy
    slots:
      temp: {type: f32, unused: 1.0}
      p: {type: f32, unused: 0.0}
      k: {type: u32, unused: 0}
    variants:
      Greedy: {tag: 0}
      Temperature:
        tag: 1
        fields: {temp: f32}
      TopK:
        tag: 2
        fields: {k: u32, temp: f32}
      TopP:
        tag: 3
        fields: {p: f32, temp: f32}
      MinP:
        tag: 4
        fields: {p: f32, temp: f32}

  BackendHint:
    enum: u8
    values: {NoHint: 0, Cpu: 1, WgpuRs: 2, Honeycrisp: 3, Nox: 4}
    absent: NoHint
    fallback: NoHint

  PoolMode:
    enum: u8
    values: {Max: 0, Avg: 1}
    fallback: Max

  InterpolateMode:
    enum: u8
    values: {Nearest: 0, Bilinear: 1, Area: 2}
    fallback: Nearest

  DType:
    enum: u8
    values: {F32: 0, F16: 1, BF16: 2, I8: 3, U8: 4, Bool: 5, Q8_0: 6, Q4_0: 7, Q2_K: 8,
      Q3_K: 9, Q4_K: 10, Q5_K: 11, Q6_K: 12, Ternary: 13, U32: 14, U16: 15, Q4: 16,
      Q8: 17}
    fallback: F32
