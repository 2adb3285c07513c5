package: app
imports: [base.yaml]
magic: A
root: Tile
roots: [Note, Conv, Window]
types:
  Tile:
    fields:
      size: {type: Size, default: {w: 5, h: 6}}
      kind: {type: Kind, default: Q4_0}
      stride: {type: optional<Size>, default: {w: 1, h: 2}}
  Kind:
    enum: u8
    values: {Q4_0: 2, Q40: 30, GELU: 7, Gelu: {value: 8, rust: Gelu2, cpp: Gelu2}}
    rust: {attributes: [repr(i32)]}

  Note:
    fields:
      text: {type: string<u8>, rust: {views: true}, cpp: {views: true}}
      weights: {type: bytes<rest>, rust: {views: true}, cpp: {views: true}}

  Conv:
    rust: {derive: [PartialOrd], unstored: {visits: u32}}
    fields:
      groups: {type: u16, rust: {type: usize}}
      offset: {type: i16, rust: {type: u8}}
      kernel: {type: array<u8; 2>, rust: {type: "(usize, usize)"}}
      dims: {type: "list<u8, u8>", rust: {type: Vec<usize>}}
      rank: {type: u8, rust: {type: "core::num::NonZeroU8"}}

  # Each of these is a macro of windows.h or of X11.
  Window:
    fields:
      min: {type: u8, default: 1}
      max: {type: varu32, default: 2}
      near: {type: list<Status>, default: [None, Always]}
      call: {type: Call, default: GetObject}
  Status: {enum: u8, values: {None: 0, Always: 1, Success: 2, Bool: 3, ERROR: 4, IN: 5}}
  Call: {union: i8, variants: {GetObject: 0, CreateWindow: 1, Expose: -2}}
