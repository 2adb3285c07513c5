# yaml-language-server: $schema=../codegen/opwire_schema/language.json
#
# The graph format of glia: a list of nodes, each an op and the names that it reads and
# writes. Everything is little-endian, with no padding, magic or version. A string or a
# list starts with its u32 length, an optional with a u8 flag, and an array with nothing.
#
# Tags never change and are never reused. glia appends its new ops after these, so ops
# of opwire's own take tags from 32768 up.
#
# `operands` names a node's inputs in order: `a?` may be left out, `a...` repeats, and
# `|` parts two forms. `results` does the same for its outputs, where there is not just
# one. Images are [B, C, H, W].

package: opwire_graph
doc: The graph format of glia, with a class for every op.
wire: packed
root: Graph

types:
  Graph:
    doc: A whole file. Nothing may follow the last node.
    fields:
      nodes: list<Node>

  Node:
    doc: One op, applied to named values.
    fields:
      id: u32
      op: Op
      inputs: list<string>
      outputs: list<string>
      backend_hint: {type: optional<BackendHint>, default: null}

  Op:
    doc: What a node computes.
    union: u16
    variants:
      Matmul:
        tag: 0
        group: core
        doc: x times the transpose of w, which is [N, K] or [..., N, K].
        operands: x, w
      Add:
        tag: 1
        group: core
        doc: Elementwise sum, with broadcasting.
        operands: a, b
      Mul:
        tag: 2
        group: core
        doc: Elementwise product, with broadcasting.
        operands: a, b
      Sub:
        tag: 3
        group: core
        doc: Elementwise difference, with broadcasting.
        operands: a, b
      Div:
        tag: 4
        group: core
        doc: Elementwise quotient of floats, with broadcasting.
        operands: a, b
      Transpose:
        tag: 5
        group: core
        doc: Reorders axes, so that axis i of the result is axis perm[i] of x.
        operands: x
        fields: {perm: list<u32>}
      Reshape:
        tag: 6
        group: core
        doc: The same elements in another shape, where one -1 stands for the rest.
        operands: x
        fields: {shape: list<i64>}
      Permute:
        tag: 7
        group: core
        doc: Reorders axes, as Transpose does.
        operands: x
        fields: {dims: list<u32>}
      Concat:
        tag: 8
        group: core
        doc: Joins its operands along an axis.
        operands: x...
        fields: {axis: u32}
      Split:
        tag: 9
        group: core
        doc: Cuts an axis into parts of the given sizes.
        operands: x
        results: part...
        fields: {axis: u32, sizes: list<u32>}
      Chunk:
        tag: 10
        group: core
        doc: Cuts an axis into equal parts; its length must divide.
        operands: x
        results: part...
        fields: {axis: u32, chunks: u32}
      Clamp:
        tag: 11
        group: core
        doc: Limits values to a range. An absent bound does not clamp.
        operands: x
        fields:
          min: {type: optional<f32>, default: null}
          max: {type: optional<f32>, default: null}
      NanToNum:
        tag: 12
        group: core
        doc: Replaces NaN and the two infinities with the given numbers.
        operands: x
        fields: {nan: f32, posinf: f32, neginf: f32}

      Sdpa:
        tag: 20
        group: attention
        doc: Scaled dot-product attention, where query heads may share a key head.
        operands: q, k, v, mask?
        fields:
          num_heads: u32
          kv_heads: u32
          head_dim: u32
          causal: {type: bool, doc: Whether query i sees keys up to Sk - Sq + i only.}
      SdpaCross:
        tag: 21
        group: attention
        doc: Non-causal attention with as many key heads as query heads.
        operands: q, k, v
        fields: {num_heads: u32, head_dim: u32}
      SdpaWindow:
        tag: 22
        group: attention
        doc: Non-causal attention inside consecutive blocks; the last may be short.
        operands: q, k, v
        fields: {num_heads: u32, head_dim: u32, window_size: u32}
      KvCache:
        tag: 23
        group: attention
        doc: Appends this step's keys and values, and gives all rows so far.
        operands: k, v
        results: keys, values
      KvCompress:
        tag: 24
        group: attention
        doc: Packs each head's vector into signed codes of 2 to 8 bits and a scale.
        operands: x
        results: codes, scales
        fields: {head_dim: u32, bits: u32}
      KvDecompress:
        tag: 25
        group: attention
        doc: Undoes KvCompress.
        operands: codes, scales
        fields: {head_dim: u32, bits: u32}
      Rope:
        tag: 26
        group: attention
        doc: Rotary position embedding, which pairs value j with j + head_dim / 2.
        operands: x, pos, divisors?
        fields:
          head_dim: u32
          rope_dim: {type: u32, doc: The first rope_dim / 2 pairs turn; others pass.}
          base: {type: f32, doc: Pair j turns by pos / base^(2j / head_dim).}
      SinusoidalEmbed:
        tag: 27
        group: attention
        doc: Interleaved sines and cosines of t, at dim / 2 falling frequencies.
        operands: t
        fields: {dim: u32}
      RelativePosEmbedding:
        tag: 28
        group: attention
        doc: Adds a learned bias to each score, by T5's buckets of key minus query.
        operands: scores, table
        fields: {num_buckets: u32}

      RmsNorm:
        tag: 40
        group: normalization
        doc: Divides by the root mean square of the last axis, eps inside the root.
        operands: x, gain
        fields: {eps: f32}
      LayerNorm:
        tag: 41
        group: normalization
        doc: Gives the last axis zero mean and unit variance.
        operands: x, gain, bias?
        fields:
          eps: {type: f32, default: 1e-5}
      BatchNorm:
        tag: 42
        group: normalization
        doc: Normalizes each channel by stored statistics, as at inference.
        operands: x, gain, bias, mean, variance
        fields:
          eps: f32
          momentum: {type: f32, doc: Carried and never used.}
      GroupNorm:
        tag: 43
        group: normalization
        doc: Normalizes each group of channels of each sample.
        operands: x, gain?, bias?
        fields: {num_groups: u32, eps: f32}
      InstanceNorm:
        tag: 44
        group: normalization
        doc: Normalizes each channel of each sample.
        operands: x, gain?, bias?
        fields: {eps: f32}
      AdaLN:
        tag: 45
        group: normalization
        doc: layer_norm(x) * (1 + scale) + shift, with an eps of 1e-6.
        operands: x, scale, shift

      Silu:
        tag: 60
        group: activation
        doc: x * sigmoid(x).
        operands: x
      Gelu:
        tag: 61
        group: activation
        doc: Gaussian error linear unit.
        operands: x
        fields:
          approximate: {type: bool, doc: Use the tanh form in place of erf.}
      GeGlu:
        tag: 62
        group: activation
        doc: gelu(gate) * up in the erf form, or a whole feed-forward block of it.
        operands: gate, up | x, w_gate, w_up, w_down
      SwiGlu:
        tag: 63
        group: activation
        doc: silu(gate) * up, or a whole feed-forward block of it.
        operands: gate, up | x, w_gate, w_up, w_down
      Glu:
        tag: 64
        group: activation
        doc: a * sigmoid(b), where a and b are the halves of the last axis.
        operands: x
      Relu:
        tag: 65
        group: activation
        doc: max(x, 0).
        operands: x
      LeakyRelu:
        tag: 66
        group: activation
        doc: x where it is positive, else slope * x.
        operands: x
        fields: {slope: f32}
      PRelu:
        tag: 67
        group: activation
        doc: LeakyRelu with one learned slope for each channel.
        operands: x, slope
      Sigmoid:
        tag: 68
        group: activation
        doc: 1 / (1 + exp(-x)).
        operands: x
      Tanh:
        tag: 69
        group: activation
        doc: Hyperbolic tangent.
        operands: x
      Softmax:
        tag: 70
        group: activation
        doc: Exponentials, scaled to sum to one along an axis.
        operands: x
        fields:
          dim: {type: i32, default: -1}

      Conv1d:
        tag: 80
        group: convolution
        doc: Convolution over one axis, padded with zeros.
        operands: x, w, bias?
        fields: {kernel: u32, stride: u32, padding: u32, dilation: u32, groups: u32}
      Conv2d:
        tag: 81
        group: convolution
        doc: Convolution over two axes, padded with zeros.
        operands: x, w, bias?
        fields:
          kernel: array<u32; 2>
          stride: array<u32; 2>
          padding: array<u32; 2>
          dilation: array<u32; 2>
          groups: u32
      Conv3d:
        tag: 82
        group: convolution
        doc: Convolution over three axes, padded with zeros.
        operands: x, w, bias?
        fields:
          kernel: array<u32; 3>
          stride: array<u32; 3>
          padding: array<u32; 3>
          dilation: array<u32; 3>
          groups: u32
      ConvTranspose2d:
        tag: 83
        group: convolution
        doc: Transposed convolution over two axes.
        operands: x, w, bias?
        fields:
          kernel: array<u32; 2>
          stride: array<u32; 2>
          padding: array<u32; 2>
      CausalConv1d:
        tag: 84
        group: convolution
        doc: Conv1d, padded on the left with kernel - 1 copies of the first value.
        operands: x, w, bias?
        fields: {kernel: u32}
      DepthwiseConv:
        tag: 85
        group: convolution
        doc: One filter for each channel, unpadded, in 1-D or 2-D by the rank of x.
        operands: x, w, bias?
        fields: {kernel: u32, stride: u32}
      Pool:
        tag: 86
        group: convolution
        doc: The maximum or mean of each window. Padding counts as -inf or as 0.
        operands: x
        fields:
          mode: PoolMode
          kernel: array<u32; 2>
          stride: array<u32; 2>
          padding: array<u32; 2>

      Interpolate:
        tag: 100
        group: spatial
        doc: Resizes an image by a factor.
        operands: x
        fields: {mode: InterpolateMode, scale: f32}
      PixelShuffle:
        tag: 101
        group: spatial
        doc: Trades channels for height and width.
        operands: x
        fields: {upscale_factor: u32}
      PixelUnshuffle:
        tag: 102
        group: spatial
        doc: Trades height and width for channels.
        operands: x
        fields: {downscale_factor: u32}
      PatchEmbed:
        tag: 103
        group: spatial
        doc: Projects each square patch of an image, giving [B, patches, D].
        operands: x, w, bias?
        fields: {patch_size: u32}
      Unpatchify:
        tag: 104
        group: spatial
        doc: Lays patches, each ordered (C, p, p), into an image shaped as `like`.
        operands: patches, like

      TokenEmbed:
        tag: 120
        group: embedding
        doc: The table's row for each token id. An id out of range is an error.
        operands: ids, table
      PosEmbed:
        tag: 121
        group: embedding
        doc: The table's row for each position. One out of range is an error.
        operands: ids, table

      NoiseSchedule:
        tag: 140
        group: special
        doc: sigma_min * (sigma_max / sigma_min)^t.
        operands: t, sigma_min, sigma_max
      FlowStep:
        tag: 141
        group: special
        doc: x * exp(log_scale) + shift.
        operands: x, log_scale, shift
      Quantize:
        tag: 142
        group: special
        doc: Converts to another element type, in that type's block layout.
        operands: x
        fields: {dtype: DType}
      Dequantize:
        tag: 143
        group: special
        doc: Converts back to float32.
        operands: x
      Sample:
        tag: 144
        group: special
        doc: Draws an index along the last axis, from the session's generator.
        operands: logits
        fields: {method: SampleMethod}

      LoraApply:
        tag: 160
        group: adapter
        doc: Adds a low-rank update, base + alpha / rank * x @ a.T @ b.T.
        operands: x, base, a, b
        fields: {rank: u32, alpha: f32}
      Kron:
        tag: 161
        group: adapter
        doc: Kronecker product.
        operands: a, b
      MatrixInverse:
        tag: 162
        group: adapter
        doc: The inverse of a square matrix. A singular one is an error.
        operands: x

      FusedNormMatmul:
        tag: 180
        group: fused
        doc: Matmul(RmsNorm(x, gain), w).
        operands: x, gain, w
        fields: {eps: f32}
      FusedSkipNorm:
        tag: 181
        group: fused
        doc: RmsNorm(x + skip, gain), and then x + skip itself.
        operands: x, skip, gain
        results: normed, sum
        fields: {eps: f32}
      FusedSwiGlu:
        tag: 182
        group: fused
        doc: silu(Matmul(x, w_gate)) * Matmul(x, w_up).
        operands: x, w_gate, w_up
      FlashAttention:
        tag: 183
        group: fused
        doc: Causal Sdpa that never holds the whole score matrix.
        operands: q, k, v
        fields: {num_heads: u32, kv_heads: u32, head_dim: u32}

      Argmax:
        tag: 199
        group: core
        doc: The index of the first maximum along an axis, which is dropped.
        operands: x
        fields: {dim: i32}

      # opwire's own ops, which glia does not read.
      SdpaSliding:
        tag: 32768
        group: attention
        doc: Causal Sdpa in which a query sees only the latest positions.
        operands: q, k, v
        fields:
          num_heads: u32
          kv_heads: u32
          head_dim: u32
          window: {type: u32, doc: How many positions a query sees with its own.}
      ReshapeLike:
        tag: 32800
        group: core
        doc: Reshape, with some lengths taken from other values.
        operands: x, like...
        fields:
          shape: {type: list<i64>, doc: Each -2 is a length of the next `like`.}
          axes: {type: list<u32>, doc: The axis that each `like` lends.}
      Custom:
        tag: 32900
        group: core
        doc: An op from another schema, which runs where its definition is registered.
        operands: x...
        results: y...
        fields:
          op: {type: string, doc: Its package and name as in my_ops.SoftCap.}
          declaration:
            type: string
            doc: Its tag, operands, results and field types, which must stay the same.
          attributes: {type: string, doc: Its fields as a JSON object.}

      Unary:
        tag: 32832
        group: core
        doc: A function of each element.
        operands: x
        fields: {function: UnaryFunction}
      Binary:
        tag: 32833
        group: core
        doc: A function of each pair of elements, with broadcasting.
        operands: a, b
        fields: {function: BinaryFunction}
      Where:
        tag: 32834
        group: core
        doc: a where the condition holds and b elsewhere, with broadcasting.
        operands: condition, a, b
      Cast:
        tag: 32835
        group: core
        doc: Converts each element. Integers wrap, and floats become integers toward 0.
        operands: x
        fields: {dtype: ScalarType}
      Reduce:
        tag: 32836
        group: core
        doc: Joins all the elements along some axes.
        operands: x
        fields:
          function: Reduction
          axes: list<i32>
          keepdims: {type: bool, default: false}
      Cumsum:
        tag: 32837
        group: core
        doc: The running sums along an axis.
        operands: x
        fields: {axis: i32}
      TopValues:
        tag: 32838
        group: core
        doc: The k largest or smallest along an axis, in order. Ties keep theirs.
        operands: x
        results: values, indices
        fields:
          k: {type: u32, doc: "The largest u32 sorts the whole axis, whatever its length."}
          axis: {type: i32, default: -1}
          largest: {type: bool, default: true}

      Lengths:
        tag: 32848
        group: indexing
        doc: Numbers that follow from shapes, as a vector of int64.
        operands: like...
        fields: {values: list<Length>}
      Iota:
        tag: 32849
        group: indexing
        doc: 0, 1, 2 and so on, as int64.
        operands: like...
        fields: {length: Length}
      Broadcast:
        tag: 32850
        group: indexing
        doc: Repeats x to fill a shape.
        operands: x | x, like...
        fields: {shape: list<Length>}
      StridedSlice:
        tag: 32851
        group: indexing
        doc: Evenly spaced elements along each axis, all of which must exist.
        operands: x | x, like...
        fields: {starts: list<Length>, steps: list<i64>, shape: list<Length>}
      Gather:
        tag: 32852
        group: indexing
        doc: Picks along an axis, as np.take does. Negative indices count from the end.
        operands: x, indices
        fields:
          axis: {type: i32, default: 0}
      GatherElements:
        tag: 32853
        group: indexing
        doc: An element for each index, which replaces its own position along the axis.
        operands: x, indices
        fields: {axis: i32}
      GatherNd:
        tag: 32854
        group: indexing
        doc: Each row of indices picks along the axes that follow the batch axes.
        operands: x, indices
        fields:
          batch_axes: {type: u32, default: 0, doc: Leading axes that both share.}
      ScatterNd:
        tag: 32855
        group: indexing
        doc: x with an update at each row of indices, in its place or joined to it.
        operands: x, indices, updates
        fields:
          function: {type: optional<Reduction>, default: null}
      PadAxes:
        tag: 32856
        group: indexing
        doc: Lengthens each axis at both ends. A constant is `value`, or else 0.
        operands: x, value?
        fields: {before: list<u32>, after: list<u32>, mode: PadMode}

      Conv:
        tag: 32864
        group: convolution
        doc: Convolution over any number of axes, whose two ends may differ in padding.
        operands: x, w, bias?
        fields:
          stride: list<u32>
          before: list<u32>
          after: list<u32>
          dilation: list<u32>
          groups: u32
      PoolNd:
        tag: 32865
        group: convolution
        doc: Pool over any number of axes, whose two ends may differ in padding.
        operands: x
        fields:
          mode: PoolMode
          kernel: list<u32>
          stride: list<u32>
          before: list<u32>
          after: list<u32>
          dilation: list<u32>
          ceil: {type: bool, doc: Whether a last window may reach past the padding.}
          counts_padding: {type: bool, doc: In the divisor of a mean.}
      Resize:
        tag: 32866
        group: spatial
        doc: Resamples one axis to a new length.
        operands: x | x, like...
        fields:
          axis: i32
          length: Length
          filter: ResizeFilter
          grid: ResizeGrid
          scale: {type: optional<f32>, default: null, doc: Or else the lengths' ratio.}
          antialias: {type: bool, default: false, doc: Widen the filter to shrink.}
          excludes_outside: {type: bool, default: false, doc: Or else the edges repeat.}
          cubic_a: {type: f32, default: -0.75}
          region: {type: array<f32; 2>, default: [0, 1], doc: The ends of a Crop grid.}
          fill: {type: f32, default: 0, doc: For what that puts outside of x.}
      LocalResponseNorm:
        tag: 32867
        group: normalization
        doc: x / (bias + alpha * the mean square of `size` channels around it)^beta.
        operands: x
        fields: {size: u32, alpha: f32, beta: f32, bias: f32}
      SdpaScaled:
        tag: 32868
        group: attention
        doc: softmax(scale * q @ kᵀ + mask) @ v, each of them [B, heads, S, width].
        operands: q, k, v, mask?
        fields:
          scale: f32
          zeroes_nan: {type: bool, doc: Whether weights that are NaN count as 0.}
      Recurrent:
        tag: 32869
        group: core
        doc: An RNN, GRU or LSTM over x, [T, B, I]. Lengths may follow the states.
        operands: x, w, r, bias, state...
        results: y, state...
        fields:
          cell: RecurrentCell
          reverse: {type: bool, default: false, doc: For a single direction.}
          activations:
            type: list<GateActivation>
            default: []
            doc: Those of each direction in turn, or none for the cell's usual ones.
          clip: {type: optional<f32>, default: null, doc: Bounds each gate's input.}

      QuantizeLinear:
        tag: 32880
        group: quantized
        doc: round(x / scale) + zero, saturated to the 8-bit type of zero.
        operands: x, scale, zero
        fields:
          axis: {type: i32, default: 1, doc: The axis of a vector of scales.}
      DequantizeLinear:
        tag: 32881
        group: quantized
        doc: (codes - zero) * scale, as float32.
        operands: codes, scale, zero
        fields:
          axis: {type: i32, default: 1, doc: The axis of a vector of scales.}
      DynamicQuantize:
        tag: 32882
        group: quantized
        doc: QuantizeLinear to uint8, by the scale and zero that just cover x and 0.
        operands: x
        results: codes, scale, zero
      IntegerMatmul:
        tag: 32883
        group: quantized
        doc: Matmul of 8-bit codes less their zeros, exactly, as int32.
        operands: x, w, x_zero, w_zero, bias?
      IntegerConv:
        tag: 32884
        group: quantized
        doc: Conv of 8-bit codes less their zeros, exactly, as int32.
        operands: x, w, x_zero, w_zero, bias?
        fields:
          stride: list<u32>
          before: list<u32>
          after: list<u32>
          dilation: list<u32>
          groups: u32

      Branch:
        tag: 32896
        group: control
        doc: One of two lists of values. Nodes that only the other needs do not run.
        operands: x...
        results: y...
        fields:
          count:
            type: u32
            doc: Each list's length. A bool follows them; true takes the first.
          when:
            type: optional<Length>
            default: null
            doc: A condition of 1 or 0, over `like` operands in the bool's place.
      Require:
        tag: 32897
        group: control
        doc: Refuses shapes at which two lengths differ, even if nothing reads it.
        operands: like...
        fields:
          a: Length
          b: Length
          reason: {type: string, doc: What the error says is needed.}

  SampleMethod:
    doc: How Sample draws. The temperature applies first.
    union: u8
    fallback: Greedy
    # Every method takes 13 bytes: its tag, then all three slots, used or not.
    slots:
      temp: {type: f32, unused: 1.0}
      p: {type: f32, unused: 0.0}
      k: {type: u32, unused: 0}
    variants:
      Greedy:
        tag: 0
        doc: The likeliest token.
      Temperature:
        tag: 1
        doc: Any token.
        fields: {temp: f32}
      TopK:
        tag: 2
        doc: One of the k likeliest tokens.
        fields: {k: u32, temp: f32}
      TopP:
        tag: 3
        doc: One of the likeliest tokens whose sum is at most p, or else the first.
        fields: {p: f32, temp: f32}
      MinP:
        tag: 4
        doc: One of the tokens with at least p times the top probability.
        fields: {p: f32, temp: f32}

  BackendHint:
    doc: Where a node would rather run. A backend that is not there is passed over.
    enum: u8
    values: {NoHint: 0, Cpu: 1, WgpuRs: 2, Honeycrisp: 3, Nox: 4}
    absent: NoHint # stands for "none", so optional<BackendHint> needs no flag
    fallback: NoHint

  PoolMode:
    doc: How Pool reduces a window.
    enum: u8
    values: {Max: 0, Avg: 1}
    fallback: Max

  InterpolateMode:
    doc: How Interpolate fills in values.
    enum: u8
    values: {Nearest: 0, Bilinear: 1, Area: 2}
    fallback: Nearest

  DType:
    doc: An element type that Quantize converts to.
    enum: u8
    values:
      F32: 0
      F16: 1
      BF16: 2
      I8: 3
      U8: 4
      Bool: 5
      Q8_0: 6
      Q4_0: 7
      Q2_K: 8
      Q3_K: 9
      Q4_K: 10
      Q5_K: 11
      Q6_K: 12
      Ternary: 13
      U32: 14
      U16: 15
      Q4: 16
      Q8: 17
    fallback: F32

  Length:
    doc: An integer that may depend on the shapes of a node's `like` operands.
    union: u8
    variants:
      FixedLength: {tag: 0, doc: A number., fields: {value: i64}}
      AxisLength:
        tag: 1
        doc: The length of an axis of one `like`.
        fields: {like: u32, axis: u32}
      DerivedLength:
        tag: 2
        doc: A function of two others.
        fields: {function: LengthFunction, a: Length, b: Length}
      FlooredLength: {tag: 3, doc: A float that is rounded down., fields: {value: Real}}

  Real:
    doc: A float that may depend on lengths, and is rounded as a model's own would be.
    union: u8
    variants:
      FixedReal: {tag: 0, doc: A number., fields: {value: f64}}
      LengthReal: {tag: 1, doc: A length., fields: {value: Length}}
      DerivedReal:
        tag: 2
        doc: A function of two others.
        fields:
          function: RealFunction
          a: Real
          b: Real
          single: {type: bool, doc: Whether it is computed in float32 or in float64.}

  RealFunction:
    doc: How DerivedReal joins its two floats.
    enum: u8
    values: {Add: 0, Mul: 1, Div: 2, Min: 3, Pow: 4}

  LengthFunction:
    doc: How DerivedLength joins its two lengths.
    enum: u8
    values: {Add: 0, Mul: 1, FloorDiv: 2, Min: 3}

  UnaryFunction:
    doc: What Unary computes. Round takes a tie to the even side.
    enum: u8
    values:
      Abs: 0
      Neg: 1
      Sign: 2
      Sqrt: 3
      Exp: 4
      Expm1: 5
      Log: 6
      Log1p: 7
      Erf: 8
      Sin: 9
      Cos: 10
      Floor: 11
      Ceil: 12
      Round: 13
      Softplus: 14
      HardSigmoid: 15
      HardSwish: 16
      IsNan: 17
      Not: 18
      Tan: 19
      Asin: 20
      Acos: 21
      Atan: 22
      Sinh: 23
      Cosh: 24
      Asinh: 25
      Acosh: 26
      Atanh: 27

  BinaryFunction:
    doc: What Binary computes. Mod goes with FloorDiv, and Fmod with TruncDiv.
    enum: u8
    values:
      Pow: 0
      Min: 1
      Max: 2
      FloorDiv: 3
      Mod: 4
      TruncDiv: 5
      Fmod: 6
      Equal: 7
      Less: 8
      LessEqual: 9
      And: 10
      Or: 11
      Xor: 12

  Reduction:
    doc: How Reduce and ScatterNd join elements. Mean is for Reduce alone.
    enum: u8
    values: {Sum: 0, Prod: 1, Max: 2, Min: 3, Mean: 4}

  ScalarType:
    doc: An element type that Cast converts to.
    enum: u8
    values:
      Float32: 0
      Float16: 1
      Int64: 2
      Int32: 3
      Int8: 4
      UInt8: 5
      Bool: 6
      Float64: 7

  PadMode:
    doc: What PadAxes fills in, by the names of np.pad.
    enum: u8
    values: {Constant: 0, Edge: 1, Reflect: 2, Wrap: 3}

  ResizeFilter:
    doc: How Resize samples. The first four take one element, by rounding its position.
    enum: u8
    values: {Floor: 0, Ceil: 1, HalfDown: 2, HalfUp: 3, Linear: 4, Cubic: 5}

  ResizeGrid:
    doc: Where Resize puts the new elements among the old, as ONNX defines it.
    enum: u8
    values:
      HalfPixel: 0
      HalfPixelSymmetric: 1
      PytorchHalfPixel: 2
      AlignCorners: 3
      Asymmetric: 4
      Crop: 5
      TfHalfPixel: 6

  RecurrentCell:
    doc: What Recurrent computes at each step, with the gates in ONNX's order.
    enum: u8
    values: {Rnn: 0, Gru: 1, GruResetAfter: 2, Lstm: 3, LstmCoupled: 4}

  GateActivation:
    doc: An activation in a recurrent cell, with the parameters that ONNX gives it.
    fields:
      function: GateFunction
      alpha: {type: f32, default: 0}
      beta: {type: f32, default: 0}

  GateFunction:
    doc: What a GateActivation computes, by ONNX's names.
    enum: u8
    values:
      Sigmoid: 0
      Tanh: 1
      Relu: 2
      Affine: 3
      LeakyRelu: 4
      ThresholdedRelu: 5
      ScaledTanh: 6
      HardSigmoid: 7
      Elu: 8
      Softsign: 9
      Softplus: 10
