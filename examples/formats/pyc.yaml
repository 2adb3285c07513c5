package: pyc_file
doc: A .pyc file of CPython 3.11, by the Python Software Foundation.
magic: {hex: a70d0d0a}
length: i32
root: Module
roots: [Object]  # what marshal.dumps writes
types:
  Module: {fields: {source: Source, code: Object}}
  Source:
    union: u32
    variants:
      Timestamp: {tag: 0, fields: {modified: u32, size: u32}}
      UncheckedHash: {tag: 1, type: bytes<8>}
      CheckedHash: {tag: 3, type: bytes<8>}

  Object:
    doc: A Ref counts the objects that have is_shared, in the order in which they start.
    union: u7
    bits: u8
    variants:
      Null: 0x30
      NoneObject: N
      FalseObject: F
      TrueObject: T
      StopIterationObject: S
      EllipsisObject: .
      Ref: {tag: r, fields: {is_shared: {type: bool, const: false}, index: u32}}
      Int: {tag: i, fields: {is_shared: bool, value: i32}}
      Long:
        tag: l
        fields:
          is_shared: bool
          size: {type: i32, doc: Negative where the number is.}
          digits: {type: list<u16>, count: abs(size), doc: "Of 15 bits, the lowest first."}
      Float: {tag: g, fields: {is_shared: bool, value: f64}}
      Complex: {tag: y, fields: {is_shared: bool, real: f64, imag: f64}}
      Bytes: {tag: s, fields: &bytes {is_shared: bool, value: bytes}}
      Unicode: {tag: u, fields: *bytes, doc: UTF-8 that may hold lone surrogates.}
      Interned: {tag: t, fields: *bytes}
      Ascii: {tag: a, fields: &ascii {is_shared: bool, value: string}}
      AsciiInterned: {tag: A, fields: *ascii}
      ShortAscii: {tag: z, fields: &short {is_shared: bool, value: string<u8>}}
      ShortAsciiInterned: {tag: Z, fields: *short}
      SmallTuple: {tag: ), fields: {is_shared: bool, items: "list<Object, u8>"}}
      Tuple: {tag: (, fields: &items {is_shared: bool, items: list<Object>}}
      List: {tag: "[", fields: *items}
      Set: {tag: <, fields: *items}
      FrozenSet: {tag: ">", fields: *items}
      Dict:
        tag: "{"
        doc: Its items are keys and values in turn.
        fields: {is_shared: bool, items: "list<Object, until Null>"}
      Code:
        tag: c
        fields:
          is_shared: bool
          argcount: i32
          posonlyargcount: i32
          kwonlyargcount: i32
          stacksize: i32
          flags: u32
          code: Object
          consts: Object
          names: Object
          localsplusnames: Object
          localspluskinds: Object
          filename: Object
          name: Object
          qualname: Object
          firstlineno: i32
          linetable: Object
          exceptiontable: Object
