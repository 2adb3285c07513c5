package: awkward
doc: "Docs hold */ and ``` and a last backslash \\\n\n    indented\u202e\n\n- item\nlazy ??/"
magic: {hex: 223f3f2f005c}
version: {value: 2, type: u8, oldest: 1}
root: list<Option, u8>
types:
  Option:
    doc: "Ends with \\"
    union: i8
    variants:
      None: -128
      Some: {tag: 1, fields: {type: String, self: Self, match: Vec, std: std}}
      EOF: {tag: 2, fields: {errno: NULL, linux: u8, class: u8, r: u8, w: u8, value: u8, word: u8}}
      Eof:
        tag: 3
        rust: OldEof
        cpp: OldEof
        deprecated: "Say \"EOF\" \\ ??/"
        fields: {fooBar: u8, foo_bar: {type: u8, rust: N, cpp: N}, _: u8, _1: u8, größe: u8}
      Box: {tag: 4, fields: {inner: Option, more: optional<Option>, pair: array<Option; 2>}}
      Counted:
        tag: 5
        fields:
          r: u8
          fn: {type: list<bool>, count: r, deprecated: Old.}
          text: {type: string, default: "*/ \" \\ \0 é ??/ { a: b }", since: 2}
          held: {type: Result, default: {Ok: {pi: 3.14159}}, since: 2}
      A_name_that_is_far_too_long_to_fit_on_any_line_of_a_well_formatted_file_in_either_language:
        tag: 6
        fields:
          and_a_field_whose_name_is_also_far_too_long_to_fit_on_any_line_beside_its_type_and_codec: u8
      Drawn: {tag: 7, fields: {draw: Draw, hint: optional<optional<Hint>>, units: list<Unit>}}
  String: {fields: {String: string<u8>, new: DecodeError}}
  Self: {bits: u128, fields: {super: bool, crate: i70, union: u1}}
  Vec: {alias: array<array<f16; 2>; 3>}
  std: {fields: {vector: array<u8; 40>}}
  NULL: {enum: i64, values: {NAN: -9223372036854775808, Self: 0, Q4_0: 1, Q40: 3, "true": 2}}
  DecodeError: {enum: u128, values: {Low: 0, High: 0xffffffffffffffffffffffffffffffff}}
  Result:
    union: u8
    size: u8
    fallback: Err
    variants: {Ok: {tag: 0, fields: {pi: f32}}, Err: 1}
  Unit: {fields: {}}
  Hint: {enum: u8, absent: Absent, fallback: Absent, values: {Absent: 0, Cpu: 1}}
  Draw:
    union: u8
    slots: {temp: {type: f32be, unused: 1.0}, k: {type: varu32, unused: 300}}
    fallback: Warm
    variants: {Greedy: 0, Warm: {tag: 1, fields: {temp: f32be}}}
