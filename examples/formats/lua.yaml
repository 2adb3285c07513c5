package: lua_chunk
doc: A chunk of Lua 5.4, by PUC-Rio, as luac writes it on a little-endian machine.
magic: {hex: 1b4c7561}
version: {value: 0x54, type: u8, oldest: 0x54}
length: Size
root: Chunk
types:
  Size: {int: vlq64, stop: 1}
  TextSize: {int: vlq64, stop: 1, plus: 1}
  Text: {alias: "optional<bytes<TextSize>, -1>"}

  Chunk:
    fields:
      format: {type: u8, const: 0}
      conversion_check: {type: bytes<6>, const: 19930d0a1a0a}
      instruction_size: {type: u8, const: 4}
      integer_size: {type: u8, const: 8}
      number_size: {type: u8, const: 8}
      integer_check: {type: i64, const: 0x5678}
      number_check: {type: f64, const: 370.5}
      upvalue_count: u8
      main: Function
  Function:
    fields:
      source: Text
      first_line: Size
      last_line: Size
      parameter_count: u8
      is_vararg: bool
      stack_size: u8
      code: list<Instruction>
      constants: list<Constant>
      upvalues: list<Upvalue>
      functions: list<Function>
      line_steps: list<i8>
      lines: list<Line>
      locals: list<Local>
      upvalue_names: list<Text>
  Constant:
    union: u8
    variants:
      Nil: 0x00
      FalseValue: 0x01
      TrueValue: 0x11
      Integer: {tag: 0x03, type: i64}
      Float: {tag: 0x13, type: f64}
      ShortString: {tag: 0x04, type: bytes<TextSize>}
      LongString: {tag: 0x14, type: bytes<TextSize>}
  Upvalue: {fields: {is_in_stack: bool, index: u8, kind: u8}}
  Line: {fields: {pc: Size, line: Size}}
  Local: {fields: {name: Text, start: Size, end: Size}}

  Signed8: {int: u8, plus: 127}
  Signed17: {int: u17, plus: 65535}
  Signed25: {int: u25, plus: 16777215}
  Instruction:
    union: u7
    bits: u32
    variants:
      Move: {tag: 0, fields: &abc {a: u8, k: bool, b: u8, c: u8}}
      LoadI: {tag: 1, fields: &asbx {a: u8, sbx: Signed17}}
      LoadF: {tag: 2, fields: *asbx}
      LoadK: {tag: 3, fields: &abx {a: u8, bx: u17}}
      LoadKX: {tag: 4, fields: *abx}
      LoadFalse: {tag: 5, fields: *abc}
      LFalseSkip: {tag: 6, fields: *abc}
      LoadTrue: {tag: 7, fields: *abc}
      LoadNil: {tag: 8, fields: *abc}
      GetUpval: {tag: 9, fields: *abc}
      SetUpval: {tag: 10, fields: *abc}
      GetTabUp: {tag: 11, fields: *abc}
      GetTable: {tag: 12, fields: *abc}
      GetI: {tag: 13, fields: *abc}
      GetField: {tag: 14, fields: *abc}
      SetTabUp: {tag: 15, fields: *abc}
      SetTable: {tag: 16, fields: *abc}
      SetI: {tag: 17, fields: *abc}
      SetField: {tag: 18, fields: *abc}
      NewTable: {tag: 19, fields: *abc}
      SelfOp: {tag: 20, fields: *abc}
      AddI: {tag: 21, fields: &absc {a: u8, k: bool, b: u8, sc: Signed8}}
      AddK: {tag: 22, fields: *abc}
      SubK: {tag: 23, fields: *abc}
      MulK: {tag: 24, fields: *abc}
      ModK: {tag: 25, fields: *abc}
      PowK: {tag: 26, fields: *abc}
      DivK: {tag: 27, fields: *abc}
      IDivK: {tag: 28, fields: *abc}
      BAndK: {tag: 29, fields: *abc}
      BOrK: {tag: 30, fields: *abc}
      BXorK: {tag: 31, fields: *abc}
      ShrI: {tag: 32, fields: *absc}
      ShlI: {tag: 33, fields: *absc}
      Add: {tag: 34, fields: *abc}
      Sub: {tag: 35, fields: *abc}
      Mul: {tag: 36, fields: *abc}
      Mod: {tag: 37, fields: *abc}
      Pow: {tag: 38, fields: *abc}
      Div: {tag: 39, fields: *abc}
      IDiv: {tag: 40, fields: *abc}
      BAnd: {tag: 41, fields: *abc}
      BOr: {tag: 42, fields: *abc}
      BXor: {tag: 43, fields: *abc}
      Shl: {tag: 44, fields: *abc}
      Shr: {tag: 45, fields: *abc}
      MmBin: {tag: 46, fields: *abc}
      MmBinI: {tag: 47, fields: &asbc {a: u8, k: bool, sb: Signed8, c: u8}}
      MmBinK: {tag: 48, fields: *abc}
      Unm: {tag: 49, fields: *abc}
      BNot: {tag: 50, fields: *abc}
      Not: {tag: 51, fields: *abc}
      Len: {tag: 52, fields: *abc}
      Concat: {tag: 53, fields: *abc}
      Close: {tag: 54, fields: *abc}
      Tbc: {tag: 55, fields: *abc}
      Jmp: {tag: 56, fields: {sj: Signed25}}
      Eq: {tag: 57, fields: *abc}
      Lt: {tag: 58, fields: *abc}
      Le: {tag: 59, fields: *abc}
      EqK: {tag: 60, fields: *abc}
      EqI: {tag: 61, fields: *asbc}
      LtI: {tag: 62, fields: *asbc}
      LeI: {tag: 63, fields: *asbc}
      GtI: {tag: 64, fields: *asbc}
      GeI: {tag: 65, fields: *asbc}
      Test: {tag: 66, fields: *abc}
      TestSet: {tag: 67, fields: *abc}
      Call: {tag: 68, fields: *abc}
      TailCall: {tag: 69, fields: *abc}
      Return: {tag: 70, fields: *abc}
      Return0: {tag: 71, fields: *abc}
      Return1: {tag: 72, fields: *abc}
      ForLoop: {tag: 73, fields: *abx}
      ForPrep: {tag: 74, fields: *abx}
      TForPrep: {tag: 75, fields: *abx}
      TForCall: {tag: 76, fields: *abc}
      TForLoop: {tag: 77, fields: *abx}
      SetList: {tag: 78, fields: *abc}
      Closure: {tag: 79, fields: *abx}
      Vararg: {tag: 80, fields: *abc}
      VarargPrep: {tag: 81, fields: *abc}
      ExtraArg: {tag: 82, fields: {ax: u25}}
