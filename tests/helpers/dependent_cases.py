"""Fields that depend on other fields, with bytes that are worked out by hand.

A case has the body of a schema whose root is `Root`, valid files with their JSON forms,
damaged files with (kind, offset, path), and JSON forms that cannot be written, with the
error's path.
"""

import zlib
from typing import NamedTuple


class Case(NamedTuple):
    schema: str
    valid: list[tuple[str, object]]
    damaged: list[tuple[str, str, int, str]] = ()
    unwritable: list[tuple[object, str]] = ()

    def text(self, package):
        return f"package: {package}\nroot: Root\n{self.schema}"


def integer(declaration, valid, damaged=(), unwritable=()):
    return Case(
        f"types:\n  N: {declaration}\n  Root: {{fields: {{n: N}}}}\n",
        [(data, {"n": n}) for data, n in valid.items()],
        [(data, kind, 0, "n") for data, kind in dict(damaged).items()],
        [({"n": n}, "n") for n in unwritable],
    )


def chunk(kind, body):
    crc = zlib.crc32(kind + body)
    return (len(body).to_bytes(4) + kind + body + crc.to_bytes(4)).hex()


CASES = {
    # The examples of the MIDI file specification.
    "vlq": integer(
        "{alias: vlq32}",
        {"00": 0, "7f": 127, "8100": 128, "c000": 0x2000, "ffffff7f": 0xFFFFFFF},
        {"8000": "overlong_varint", "81": "truncated", "9080808000": "invalid_varint"},
        [-1, 1 << 32],
    ),
    "stop": integer(
        "{int: vlq64, stop: 1}",
        {"80": 0, "ff": 127, "01c9": 201, "01" + "7f" * 8 + "ff": 2**64 - 1},
        {"0080": "overlong_varint", "01": "truncated"},
    ),
    "leb_stop": integer("{int: varu32, stop: 1}", {"85": 5, "0081": 128}),
    "prefix": integer(
        "{alias: prefix64}",
        {"01": 0, "ff": 127, "0202": 128, "80" + "ff" * 7: 2**56 - 1}
        | {"00" + "00" * 7 + "01": 2**56},
        {"0200": "overlong_varint", "02": "truncated", "00" * 9: "overlong_varint"},
    ),
    "zigzag": integer(
        "{int: prefix64, zigzag: true}",
        {"01": 0, "03": -1, "05": 1, "00" + "ff" * 8: -(2**63)},
    ),
    "plus": integer("{int: u16, plus: 1}", {"0100": 0, "0000": -1}, (), [65535]),
    "unit": integer("{int: u8, unit: 4}", {"03": 12, "ff": 1020}, (), [13, 1024]),
    "capped": integer(
        "{int: u64, plus: 1}", {"02" + "00" * 7: 1}, {"ff" * 8: "out_of_range"}
    ),
    "escapes": integer(
        "{int: u8, escapes: {251: u16, 252: u32}}",
        {"fa": 250, "fbfb00": 251, "fc00000100": 65536},
        {"fbfa00": "overlong_varint", "fcffff0000": "overlong_varint"}
        | {"fd": "invalid_varint", "fb01": "truncated"},
        [1 << 32],
    ),
    # R is also the name that a template parameter would take in C++.
    "unknown_in_bits": Case(
        """types:
  Root: {alias: R}
  R: {bits: u8, fields: {kind: u3, n: u5, x: {type: U, tag: kind, size: n}}}
  U: {union: u3, unknown: Other, variants: {A: 0}}
""",
        [
            ("00", {"x": "A"}),
            ("15 6162", {"x": {"Other": {"tag": 5, "payload": "6162"}}}),
        ],
    ),
    "unknown_in_range": Case(
        """types:
  Root: {fields: {a: u8, b: u8, x: {type: U, tag: a + b}}}
  N: {int: u8, unit: 2}
  U: {union: N, size: u8, unknown: Other, variants: {A: 0}}
""",
        [("01 01 00", {"a": 1, "b": 1, "x": {"Other": {"tag": 2, "payload": ""}}})],
        [("01 02 00", "unknown_tag", 2, "x")],
        [({"a": 1, "b": 2, "x": {"Other": {"tag": 3, "payload": ""}}}, "x.tag")],
    ),
    "odd_sizes": Case(
        """types:
  Root: {fields: {chunks: "list<Chunk, rest>"}}
  Chunk: {fields: {data: bytes<u8>, end: {type: bytes<0>, const: "", pad: 2}}}
""",
        [("02 6162 00 01 63", {"chunks": [{"data": "6162"}, {"data": "63"}]})],
    ),
    "fixed_text": Case(
        "types:\n  Root: {fields: {b: bytes<2>, s: string<4>}}\n",
        [("0102 68690000", {"b": "0102", "s": "hi"})],
        [("0102 6869", "truncated", 2, "s"), ("0102 68ff0000", "invalid_utf8", 3, "s")],
        [
            ({"b": "01", "s": ""}, "b"),
            ({"b": "0102", "s": "hello"}, "s"),
            ({"b": "0102", "s": "a\0"}, "s"),
        ],
    ),
    "terminators": Case(
        """types:
  Root:
    fields:
      word: {type: string<until 0x20>, const: GO}
      line: string<until 0x0a>
      raw: bytes<until 0xff>
      name: bytes<nul>
      more: {type: optional<u8>, if: len(raw) == 2}
""",
        [
            (
                "474f20 61000a 000aff ff00 07",
                {"line": "a\0", "raw": "000a", "name": "ff", "more": 7},
            ),
            ("474f20 0a ff 00", {"line": "", "raw": "", "name": "", "more": None}),
        ],
        [
            ("474f00 0a ff 00", "wrong_constant", 0, "word"),
            ("474f20 6100", "truncated", 3, "line"),
            ("474f20 61ff0a ff 00", "invalid_utf8", 4, "line"),
            ("474f20 0a 0100", "truncated", 4, "raw"),
            ("474f20 0a ff 01", "truncated", 5, "name"),
        ],
        [
            ({"line": "a\n", "raw": "", "name": "", "more": None}, "line"),
            ({"line": "", "raw": "ff", "name": "", "more": None}, "raw"),
            ({"line": "", "raw": "", "name": "00", "more": None}, "name"),
        ],
    ),
    "null_length": Case(
        """types:
  Length: {int: vlq64, stop: 1, plus: 1}
  Root: {fields: {s: "optional<string<Length>, -1>"}}
""",
        [("80", {"s": None}), ("81", {"s": ""}), ("836869", {"s": "hi"})],
    ),
    "named_length": Case(
        """length: Size
types:
  Size: {int: vlq64, stop: 1}
  Root: {fields: {s: string, items: list<u8>}}
""",
        [("826869 8107", {"s": "hi", "items": [7]})],
    ),
    "count": Case(
        """types:
  Root:
    fields:
      low: i8
      high: i8
      jumps: {type: list<u8>, count: high - low + 1}
""",
        [("ff00 0708", {"low": -1, "high": 0, "jumps": [7, 8]})],
        [
            ("0500", "invalid_length", 2, "jumps"),
            ("0001 07", "truncated", 3, "jumps[1]"),
        ],
        [({"low": 0, "high": 0, "jumps": []}, "jumps")],
    ),
    "derived": Case(
        """types:
  Root:
    fields:
      n: u8
      pairs: {type: list<u8>, count: 2 * n + 1}
      text: {type: string, count: n}
""",
        [("01 070809 61", {"pairs": [7, 8, 9], "text": "a"})],
        [],
        [
            ({"pairs": [7, 8], "text": ""}, "pairs"),
            ({"pairs": [7], "text": "a"}, "text"),
        ],
    ),
    "arithmetic": Case(
        """types:
  Root:
    fields:
      a: i64
      b: i8
      x: {type: optional<u8>, if: a // b == -4 and a % b == 1 and abs(a) >> 1 == 3}
      y: {type: optional<u8>, if: not 0 <= a * a * a < 1 << b}
""",
        [
            ("f9ffffffffffffff 02 05 06", {"a": -7, "b": 2, "x": 5, "y": 6}),
            ("0100000000000000 01", {"a": 1, "b": 1, "x": None, "y": None}),
        ],
        [
            ("0100000000000000 00", "division_by_zero", 9, "x"),
            ("0000000000000040 01", "overflow", 9, "y"),
            ("0100000000000000 ff", "overflow", 9, "y"),
        ],
        [
            ({"a": 1, "b": 1, "x": 5, "y": None}, "x"),
            ({"a": 1, "b": 0, "x": None, "y": None}, "x"),
        ],
    ),
    "conditions": Case(
        """length: u8
types:
  Kind: {enum: u8, values: {Dense: 1, Sparse: 2}}
  Root:
    fields:
      kind: Kind
      has_name: bool
      items: {type: optional<list<u8>>, if: kind == Kind.Sparse}
      name: {type: optional<string>, if: has_name or len(items) > 1}
""",
        [
            ("0100", {"kind": "Dense", "has_name": False, "items": None, "name": None}),
            (
                "0200 020708 0161",
                {"kind": "Sparse", "has_name": False, "items": [7, 8], "name": "a"},
            ),
        ],
        [],
        [({"kind": "Dense", "has_name": True, "items": None, "name": None}, "name")],
    ),
    "chunks": Case(
        """endian: big
types:
  Root:
    fields:
      length: u32
      kind: u32
      body: {type: Body, tag: kind, size: length}
      crc: {type: u32, checksum: {crc32: [kind, body]}}
  Body:
    union: u32
    unknown: Other
    variants:
      Header: {tag: IHDR, fields: {width: u16}}
      End: {tag: IEND}
""",
        [
            (chunk(b"IHDR", b"\1\2"), {"body": {"Header": {"width": 258}}}),
            ("00000000 49454e44 ae426082", {"body": "End"}),
            (
                chunk(b"tEXt", b"a"),
                {"body": {"Other": {"tag": 0x74455874, "payload": "61"}}},
            ),
        ],
        [
            ("00000000 49454e44 ae426083", "wrong_checksum", 8, "crc"),
            (chunk(b"IEND", b"a"), "trailing_bytes", 8, "body"),
            ("00000009 49454e44 ae426082", "truncated", 8, "body"),
        ],
        [({"body": {"Other": {"tag": 0x49454E44, "payload": ""}}}, "body.tag")],
    ),
    "constants": Case(
        """types:
  Root:
    fields:
      a: {type: u8, const: 7}
      b: {type: u32, const: IHDR}
      x: u8
      c: {type: f32, const: 1.5}
      d: {type: bytes<2>, const: 1993}
      e: {type: string<u8>, const: hi}
""",
        [("07 49484452 05 0000c03f 1993 026869", {"x": 5})],
        [
            ("08 49484452 05 0000c03f 1993 026869", "wrong_constant", 0, "a"),
            ("07 49484452 05 0000c03e 1993 026869", "wrong_constant", 6, "c"),
            ("07 49484452 05 0000c03f 1994 026869", "wrong_constant", 10, "d"),
        ],
    ),
    "padding": Case(
        """types:
  Root:
    fields:
      size: varu32
      to: {type: u8, align: {to: to, fill: 0xcb}}
      code: {type: Code, size: size - 4}
  Code:
    fields: {op: u8, operand: {type: u8, pad: 4}}
""",
        [("09 03 cb 01 000000 02", {"to": 3, "code": {"op": 1, "operand": 2}})],
        [
            ("09 03 00 01 000000 02", "invalid_padding", 2, "to"),
            ("09 03 cb 01 000100 02", "invalid_padding", 4, "code.operand"),
            ("09 00", "invalid_padding", 2, "to"),
            ("03 01", "invalid_length", 2, "code"),
        ],
        [({"to": 0, "code": {"op": 1, "operand": 2}}, "to")],
    ),
    "tag_in_bits": Case(
        """types:
  Offset: {int: u17, plus: 65535}
  Root:
    union: u7
    bits: u32
    variants:
      Move: {tag: 0, fields: {a: u8, k: bool, b: u8}}
      Load: {tag: 1, fields: {a: u8, value: Offset, name: string<u8>}}
      Stop: {tag: 2}
""",
        [
            ("80810500", {"Move": {"a": 3, "k": True, "b": 5}}),
            ("0100ff7f 0161", {"Load": {"a": 0, "value": -1, "name": "a"}}),
            ("02000000", "Stop"),
        ],
        [("03000000", "unknown_tag", 0, ""), ("00000001", "unused_bits", 0, "")],
        [({"Load": {"a": 0, "value": 65537, "name": ""}}, "value")],
    ),
    "bit_fields": Case(
        """types:
  Mode: {enum: u2, values: {Off: 0, On: 1}}
  High:
    bits: u8
    bit_order: msb
    fields: {mode: Mode, one: {type: bool, const: true}, level: i3}
  Root:
    bits: prefix64
    fields:
      has_high: bool
      count: u64
      high: {type: optional<High>, if: has_high}
      items: {type: list<u8>, count: count}
""",
        [
            (
                "0b 7c 0708",
                {
                    "has_high": True,
                    "high": {"mode": "On", "level": -1},
                    "items": [7, 8],
                },
            ),
            ("01", {"has_high": False, "high": None, "items": []}),
        ],
        [
            ("03 a0", "unknown_value", 1, "high.mode"),
            ("03 40", "wrong_constant", 1, "high.one"),
        ],
    ),
    "dotted": Case(
        """types:
  Head: {bits: u8, fields: {count: u6, wide: bool, spare: bool}}
  Root:
    fields:
      head: Head
      items: {type: list<u8>, count: head.count}
      more: {type: optional<u8>, if: head.wide}
""",
        [
            (
                "42 0708 09",
                {"head": {"wide": True, "spare": False}, "items": [7, 8], "more": 9},
            )
        ],
        [],
        [
            (
                {
                    "head": {"wide": False, "spare": False},
                    "items": [0] * 64,
                    "more": None,
                },
                "head.count",
            )
        ],
    ),
    "pool": Case(
        """types:
  Count: {int: u8, plus: 1}
  Access: {enum: u8, flags: true, values: {Public: 1, Final: 16}}
  Level: {enum: u8, open: true, values: {Low: 1}}
  Pair: {fields: {a: u8, b: u8}}
  Entry:
    union: u8
    variants:
      Small: {tag: 3, type: u8}
      Long: {tag: 5, type: i16, takes: 2}
      Pair: {tag: 6, type: Pair}
  Root: {fields: {pool: "list<Entry, Count>", access: Access, level: Level}}
""",
        [
            (
                "05 05ffff 0307 060102 13 09",
                {
                    "pool": [
                        {"Long": {"value": -1}},
                        {"Small": {"value": 7}},
                        {"Pair": {"a": 1, "b": 2}},
                    ],
                    "access": ["Public", "Final", 2],
                    "level": 9,
                },
            )
        ],
        [
            ("02 05ffff 00 01", "invalid_length", 4, "pool"),
            ("00 00 01", "invalid_length", 0, "pool"),
        ],
    ),
    "versions": Case(
        """version: {value: 2, type: u8, oldest: 1}
types:
  Root:
    fields:
      mask: {type: u8, default: 1, since: 2}
      n: u8
      x: {type: optional<u8>, if: mask & 1}
      part: {type: "list<u8, rest>", size: n, default: [], since: 2}
""",
        [
            ("01 07", {"mask": 1, "x": 7, "part": []}),
            ("02 00 02 0809", {"mask": 0, "x": None, "part": [8, 9]}),
        ],
    ),
}
