"""Class files and their Code attribute in construct, as examples/formats/jvm.yaml has
them. They are compiled, which is construct's quickest way."""

import construct as c
from construct import Int8sb as i8
from construct import Int8ub as u8
from construct import Int16sb as i16
from construct import Int16ub as u16
from construct import Int32sb as i32
from construct import Int32ub as u32
from construct import this


def listed(item: c.Construct) -> c.Construct:
    return c.PrefixedArray(u16, item)


def tagged(cases: dict[int, c.Construct]) -> c.Construct:
    return c.Struct(tag=u8, value=c.Switch(this.tag, cases))


PAIR = c.Struct(first=u16, second=u16)
CONSTANT = tagged(
    {1: c.Prefixed(u16, c.GreedyBytes), 3: i32, 4: c.Float32b, 5: c.Int64sb}
    | {6: c.Float64b, 15: c.Struct(kind=u8, reference=u16)}
    | dict.fromkeys([7, 8, 16, 19, 20], u16)
    | dict.fromkeys([9, 10, 11, 12, 17, 18], PAIR)
).compile()


class Pool(c.Construct):
    """A long or a double counts as two constants."""

    def _parse(self, stream, context, path):
        constants, left = [], u16._parsereport(stream, context, path) - 1
        while left > 0:
            constants.append(constant := CONSTANT._parsereport(stream, context, path))
            left -= 2 if constant["tag"] in (5, 6) else 1
        return constants


ATTRIBUTES = listed(c.Struct(name=u16, info=c.Prefixed(u32, c.GreedyBytes)))
MEMBERS = listed(c.Struct(access=u16, name=u16, descriptor=u16, attributes=ATTRIBUTES))
CLASS_FILE = c.Struct(
    magic=c.Const(b"\xca\xfe\xba\xbe"),
    minor_version=u16,
    major_version=u16,
    constants=Pool(),
    access=u16,
    this_class=u16,
    super_class=u16,
    interfaces=listed(u16),
    fields=MEMBERS,
    methods=MEMBERS,
    attributes=ATTRIBUTES,
).compile()

CODE_START = 8  # in the attribute, whose positions `Tell` gives
ALIGNED = {"at": c.Tell, "padding": c.Bytes((CODE_START - this.at) % 4), "default": i32}
OFFSETS = c.Array(this.high - this.low + 1, i32)
INSTRUCTION = tagged(
    {16: i8, 17: i16, 132: c.Struct(local=u8, by=i8), 200: i32, 201: i32}
    | dict.fromkeys([18, *range(21, 26), *range(54, 59), 169, 188], u8)
    | dict.fromkeys([19, 20, *range(178, 185), 187, 189, 192, 193], u16)
    | dict.fromkeys([*range(153, 169), 198, 199], i16)
    | {
        170: c.Struct(**ALIGNED, low=i32, high=i32, offsets=OFFSETS),
        171: c.Struct(**ALIGNED, cases=c.PrefixedArray(i32, c.Struct(key=i32, to=i32))),
        185: c.Struct(index=u16, count=u8, zero=u8),
        186: c.Struct(index=u16, zero=u16),
        196: c.Struct(tag=u8, local=u16, by=c.If(this.tag == 132, i16)),
        197: c.Struct(index=u16, dimensions=u8),
    }
).compile()
CODE = c.Struct(
    max_stack=u16,
    max_locals=u16,
    instructions=c.Prefixed(u32, c.GreedyRange(INSTRUCTION)),
    handlers=listed(c.Struct(start=u16, end=u16, handler=u16, catch_type=u16)),
    attributes=ATTRIBUTES,
).compile()
