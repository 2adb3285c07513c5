package: wasm_module
doc: A module in the binary format of WebAssembly 2.0, which the W3C specifies.
magic: {hex: 0061736d}
version: {value: 1, oldest: 1}
length: varu32
overlong: true  # linkers pad the numbers that they may have to patch
root: Module
roots: [Names]
references:
  TypeIndex: TypeSection.types
  BlockType: {to: TypeSection.types, literals: true}
  GlobalIndex: {to: [ImportedGlobal in ImportSection.imports, GlobalSection.globals]}
  # A function's type is at the same position in FunctionSection, so none is pruned.
  FunctionIndex:
    {to: [ImportedFunction in ImportSection.imports, CodeSection.functions], keep: all}
  # Loads, stores and active segments use the first memory or table without an index.
  TableIndex: {to: [ImportedTable in ImportSection.imports, TableSection.tables], keep: all}
  MemoryIndex: {to: [ImportedMemory in ImportSection.imports, MemorySection.memories], keep: all}
  ElementIndex: {to: ElementSection.segments, keep: all}
  DataIndex: {to: DataSection.segments, keep: all}
  CustomSection.content:
    by: name
    holds: {name: Names, producers: bytes, target_features: bytes, dylink.0: bytes}
types:
  Module:
    fields:
      sections: list<Section, rest>

  Section:
    union: u8
    size: varu32
    variants:
      CustomSection: {tag: 0, fields: {name: string, content: bytes<rest>}}
      TypeSection: {tag: 1, fields: {types: list<Type>}}
      ImportSection: {tag: 2, fields: {imports: list<Import>}}
      FunctionSection: {tag: 3, fields: {types: list<TypeIndex>}}
      TableSection: {tag: 4, fields: {tables: list<TableType>}}
      MemorySection: {tag: 5, fields: {memories: list<Limits>}}
      GlobalSection: {tag: 6, fields: {globals: list<Global>}}
      ExportSection: {tag: 7, fields: {exports: list<Export>}}
      StartSection: {tag: 8, fields: {function: FunctionIndex}}
      ElementSection: {tag: 9, fields: {segments: list<ElementSegment>}}
      CodeSection: {tag: 10, fields: {functions: list<sized<Function>>}}
      DataSection: {tag: 11, fields: {segments: list<DataSegment>}}
      DataCountSection: {tag: 12, fields: {count: varu32}}

  Index: {alias: varu32, doc: Of a local or a label.}
  TypeIndex: {alias: varu32}
  FunctionIndex: {alias: varu32}
  TableIndex: {alias: varu32}
  MemoryIndex: {alias: varu32}
  GlobalIndex: {alias: varu32}
  ElementIndex: {alias: varu32}
  DataIndex: {alias: varu32}
  Expression:
    alias: list<Instruction, until End>
  BlockType:
    alias: vari64
    doc: -64 for no result, a ValueType's number less 128 for one, or else a type's index.

  ValueType:
    enum: u8
    values:
      I32: 0x7F
      I64: 0x7E
      F32: 0x7D
      F64: 0x7C
      V128: 0x7B
      FuncRef: 0x70
      ExternRef: 0x6F
  ReferenceType: {enum: u8, values: {FuncRef: 0x70, ExternRef: 0x6F}}
  Type:
    union: u8
    variants:
      FunctionType:
        tag: 0x60
        fields: {parameters: list<ValueType>, results: list<ValueType>}
  Limits:
    union: u8
    variants:
      AtLeast: {tag: 0, fields: {min: varu32}}
      Between: {tag: 1, fields: {min: varu32, max: varu32}}
  TableType: {fields: {element: ReferenceType, limits: Limits}}
  GlobalType: {fields: {value: ValueType, is_mutable: bool}}

  Import: {fields: {module: string, name: string, what: Imported}}
  Imported:
    union: u8
    variants:
      ImportedFunction: {tag: 0, fields: {type: TypeIndex}}
      ImportedTable: {tag: 1, fields: {type: TableType}}
      ImportedMemory: {tag: 2, fields: {limits: Limits}}
      ImportedGlobal: {tag: 3, fields: {type: GlobalType}}
  Export: {fields: {name: string, what: Exported}}
  Exported:
    union: u8
    variants:
      ExportedFunction: {tag: 0, fields: {function: FunctionIndex}}
      ExportedTable: {tag: 1, fields: {table: TableIndex}}
      ExportedMemory: {tag: 2, fields: {memory: MemoryIndex}}
      ExportedGlobal: {tag: 3, fields: {variable: GlobalIndex}}
  Global: {fields: {type: GlobalType, initial: Expression}}
  Function: {fields: {locals: list<Locals>, body: Expression}}
  Locals: {fields: {count: varu32, type: ValueType}}

  ElementKind: {enum: u8, values: {FuncRef: 0}}
  ElementSegment:
    union: varu32
    variants:
      ActiveFunctions: {tag: 0, fields: {offset: Expression, functions: list<FunctionIndex>}}
      PassiveFunctions: {tag: 1, fields: {kind: ElementKind, functions: list<FunctionIndex>}}
      TableFunctions:
        tag: 2
        fields: {table: TableIndex, offset: Expression, kind: ElementKind, functions: list<FunctionIndex>}
      DeclaredFunctions: {tag: 3, fields: {kind: ElementKind, functions: list<FunctionIndex>}}
      ActiveElements: {tag: 4, fields: {offset: Expression, items: list<Expression>}}
      PassiveElements: {tag: 5, fields: {type: ReferenceType, items: list<Expression>}}
      TableElements:
        tag: 6
        fields: {table: TableIndex, offset: Expression, type: ReferenceType, items: list<Expression>}
      DeclaredElements: {tag: 7, fields: {type: ReferenceType, items: list<Expression>}}
  DataSegment:
    union: varu32
    variants:
      ActiveData: {tag: 0, fields: {offset: Expression, content: bytes}}
      PassiveData: {tag: 1, fields: {content: bytes}}
      MemoryData: {tag: 2, fields: {memory: MemoryIndex, offset: Expression, content: bytes}}

  Names:
    doc: The content of the custom section "name", with its extended subsections.
    fields: {subsections: "list<Subsection, rest>"}
  Subsection:
    union: u8
    size: varu32
    variants:
      ModuleName: {tag: 0, fields: {name: string}}
      FunctionNames: {tag: 1, fields: {names: list<FunctionName>}}
      LocalNames: {tag: 2, fields: {functions: list<NamedLocals>}}
      LabelNames: {tag: 3, fields: {functions: list<NamedLocals>}}
      TypeNames: {tag: 4, fields: {names: list<TypeName>}}
      TableNames: {tag: 5, fields: {names: list<TableName>}}
      MemoryNames: {tag: 6, fields: {names: list<MemoryName>}}
      GlobalNames: {tag: 7, fields: {names: list<GlobalName>}}
      ElementNames: {tag: 8, fields: {names: list<ElementName>}}
      DataNames: {tag: 9, fields: {names: list<DataName>}}
  FunctionName: {fields: {function: FunctionIndex, name: string}}
  NamedLocals: {fields: {function: FunctionIndex, names: list<LocalName>}}
  LocalName: {fields: {local: Index, name: string}}
  TypeName: {fields: {type: TypeIndex, name: string}}
  TableName: {fields: {table: TableIndex, name: string}}
  MemoryName: {fields: {memory: MemoryIndex, name: string}}
  ElementName: {fields: {element: ElementIndex, name: string}}
  GlobalName: {fields: {variable: GlobalIndex, name: string}}
  DataName: {fields: {data: DataIndex, name: string}}

  MemoryArgument:
    fields:
      align: {type: varu32, doc: As a power of two.}
      offset: varu32

  Instruction:
    union: u8
    variants:
      Unreachable: 0x00
      Nop: 0x01
      Block: {tag: 0x02, fields: {type: BlockType, body: Expression}}
      Loop: {tag: 0x03, fields: {type: BlockType, body: Expression}}
      If: {tag: 0x04, fields: {type: BlockType, body: Expression}}
      Else: {tag: 0x05, doc: Parts the two arms in the body of an If.}
      End: 0x0B
      Br: {tag: 0x0C, fields: {label: Index}}
      BrIf: {tag: 0x0D, fields: {label: Index}}
      BrTable: {tag: 0x0E, fields: {labels: list<Index>, otherwise: Index}}
      Return: 0x0F
      Call: {tag: 0x10, fields: {function: FunctionIndex}}
      CallIndirect: {tag: 0x11, fields: {type: TypeIndex, table: TableIndex}}
      Drop: 0x1A
      Select: 0x1B
      SelectTyped: {tag: 0x1C, fields: {types: list<ValueType>}}
      LocalGet: {tag: 0x20, fields: {index: Index}}
      LocalSet: {tag: 0x21, fields: {index: Index}}
      LocalTee: {tag: 0x22, fields: {index: Index}}
      GlobalGet: {tag: 0x23, fields: {index: GlobalIndex}}
      GlobalSet: {tag: 0x24, fields: {index: GlobalIndex}}
      TableGet: {tag: 0x25, fields: {table: TableIndex}}
      TableSet: {tag: 0x26, fields: {table: TableIndex}}
      I32Load: {tag: 0x28, fields: {memory: MemoryArgument}}
      I64Load: {tag: 0x29, fields: {memory: MemoryArgument}}
      F32Load: {tag: 0x2A, fields: {memory: MemoryArgument}}
      F64Load: {tag: 0x2B, fields: {memory: MemoryArgument}}
      I32Load8S: {tag: 0x2C, fields: {memory: MemoryArgument}}
      I32Load8U: {tag: 0x2D, fields: {memory: MemoryArgument}}
      I32Load16S: {tag: 0x2E, fields: {memory: MemoryArgument}}
      I32Load16U: {tag: 0x2F, fields: {memory: MemoryArgument}}
      I64Load8S: {tag: 0x30, fields: {memory: MemoryArgument}}
      I64Load8U: {tag: 0x31, fields: {memory: MemoryArgument}}
      I64Load16S: {tag: 0x32, fields: {memory: MemoryArgument}}
      I64Load16U: {tag: 0x33, fields: {memory: MemoryArgument}}
      I64Load32S: {tag: 0x34, fields: {memory: MemoryArgument}}
      I64Load32U: {tag: 0x35, fields: {memory: MemoryArgument}}
      I32Store: {tag: 0x36, fields: {memory: MemoryArgument}}
      I64Store: {tag: 0x37, fields: {memory: MemoryArgument}}
      F32Store: {tag: 0x38, fields: {memory: MemoryArgument}}
      F64Store: {tag: 0x39, fields: {memory: MemoryArgument}}
      I32Store8: {tag: 0x3A, fields: {memory: MemoryArgument}}
      I32Store16: {tag: 0x3B, fields: {memory: MemoryArgument}}
      I64Store8: {tag: 0x3C, fields: {memory: MemoryArgument}}
      I64Store16: {tag: 0x3D, fields: {memory: MemoryArgument}}
      I64Store32: {tag: 0x3E, fields: {memory: MemoryArgument}}
      MemorySize: {tag: 0x3F, fields: {memory: MemoryIndex}}
      MemoryGrow: {tag: 0x40, fields: {memory: MemoryIndex}}
      I32Const: {tag: 0x41, fields: {value: vari32}}
      I64Const: {tag: 0x42, fields: {value: vari64}}
      F32Const:
        tag: 0x43
        doc: Kept as its bits, since a signalling NaN would not survive a Python float.
        fields: {bits: u32}
      F64Const: {tag: 0x44, fields: {value: f64}}
      I32Eqz: 0x45
      I32Eq: 0x46
      I32Ne: 0x47
      I32LtS: 0x48
      I32LtU: 0x49
      I32GtS: 0x4A
      I32GtU: 0x4B
      I32LeS: 0x4C
      I32LeU: 0x4D
      I32GeS: 0x4E
      I32GeU: 0x4F
      I64Eqz: 0x50
      I64Eq: 0x51
      I64Ne: 0x52
      I64LtS: 0x53
      I64LtU: 0x54
      I64GtS: 0x55
      I64GtU: 0x56
      I64LeS: 0x57
      I64LeU: 0x58
      I64GeS: 0x59
      I64GeU: 0x5A
      F32Eq: 0x5B
      F32Ne: 0x5C
      F32Lt: 0x5D
      F32Gt: 0x5E
      F32Le: 0x5F
      F32Ge: 0x60
      F64Eq: 0x61
      F64Ne: 0x62
      F64Lt: 0x63
      F64Gt: 0x64
      F64Le: 0x65
      F64Ge: 0x66
      I32Clz: 0x67
      I32Ctz: 0x68
      I32Popcnt: 0x69
      I32Add: 0x6A
      I32Sub: 0x6B
      I32Mul: 0x6C
      I32DivS: 0x6D
      I32DivU: 0x6E
      I32RemS: 0x6F
      I32RemU: 0x70
      I32And: 0x71
      I32Or: 0x72
      I32Xor: 0x73
      I32Shl: 0x74
      I32ShrS: 0x75
      I32ShrU: 0x76
      I32Rotl: 0x77
      I32Rotr: 0x78
      I64Clz: 0x79
      I64Ctz: 0x7A
      I64Popcnt: 0x7B
      I64Add: 0x7C
      I64Sub: 0x7D
      I64Mul: 0x7E
      I64DivS: 0x7F
      I64DivU: 0x80
      I64RemS: 0x81
      I64RemU: 0x82
      I64And: 0x83
      I64Or: 0x84
      I64Xor: 0x85
      I64Shl: 0x86
      I64ShrS: 0x87
      I64ShrU: 0x88
      I64Rotl: 0x89
      I64Rotr: 0x8A
      F32Abs: 0x8B
      F32Neg: 0x8C
      F32Ceil: 0x8D
      F32Floor: 0x8E
      F32Trunc: 0x8F
      F32Nearest: 0x90
      F32Sqrt: 0x91
      F32Add: 0x92
      F32Sub: 0x93
      F32Mul: 0x94
      F32Div: 0x95
      F32Min: 0x96
      F32Max: 0x97
      F32Copysign: 0x98
      F64Abs: 0x99
      F64Neg: 0x9A
      F64Ceil: 0x9B
      F64Floor: 0x9C
      F64Trunc: 0x9D
      F64Nearest: 0x9E
      F64Sqrt: 0x9F
      F64Add: 0xA0
      F64Sub: 0xA1
      F64Mul: 0xA2
      F64Div: 0xA3
      F64Min: 0xA4
      F64Max: 0xA5
      F64Copysign: 0xA6
      I32WrapI64: 0xA7
      I32TruncF32S: 0xA8
      I32TruncF32U: 0xA9
      I32TruncF64S: 0xAA
      I32TruncF64U: 0xAB
      I64ExtendI32S: 0xAC
      I64ExtendI32U: 0xAD
      I64TruncF32S: 0xAE
      I64TruncF32U: 0xAF
      I64TruncF64S: 0xB0
      I64TruncF64U: 0xB1
      F32ConvertI32S: 0xB2
      F32ConvertI32U: 0xB3
      F32ConvertI64S: 0xB4
      F32ConvertI64U: 0xB5
      F32DemoteF64: 0xB6
      F64ConvertI32S: 0xB7
      F64ConvertI32U: 0xB8
      F64ConvertI64S: 0xB9
      F64ConvertI64U: 0xBA
      F64PromoteF32: 0xBB
      I32ReinterpretF32: 0xBC
      I64ReinterpretF64: 0xBD
      F32ReinterpretI32: 0xBE
      F64ReinterpretI64: 0xBF
      I32Extend8S: 0xC0
      I32Extend16S: 0xC1
      I64Extend8S: 0xC2
      I64Extend16S: 0xC3
      I64Extend32S: 0xC4
      RefNull: {tag: 0xD0, fields: {type: ReferenceType}}
      RefIsNull: 0xD1
      RefFunc: {tag: 0xD2, fields: {function: FunctionIndex}}
      Extended: {tag: 0xFC, fields: {op: ExtendedOp}}
      Vector: {tag: 0xFD, fields: {op: VectorOp}}

  ExtendedOp:
    doc: Saturating conversions, and operations on whole memories and tables.
    union: varu32
    variants:
      I32TruncSatF32S: 0x00
      I32TruncSatF32U: 0x01
      I32TruncSatF64S: 0x02
      I32TruncSatF64U: 0x03
      I64TruncSatF32S: 0x04
      I64TruncSatF32U: 0x05
      I64TruncSatF64S: 0x06
      I64TruncSatF64U: 0x07
      MemoryInit: {tag: 0x08, fields: {data: DataIndex, memory: MemoryIndex}}
      DataDrop: {tag: 0x09, fields: {data: DataIndex}}
      MemoryCopy: {tag: 0x0A, fields: {to: MemoryIndex, source: MemoryIndex}}
      MemoryFill: {tag: 0x0B, fields: {memory: MemoryIndex}}
      TableInit: {tag: 0x0C, fields: {element: ElementIndex, table: TableIndex}}
      ElemDrop: {tag: 0x0D, fields: {element: ElementIndex}}
      TableCopy: {tag: 0x0E, fields: {to: TableIndex, source: TableIndex}}
      TableGrow: {tag: 0x0F, fields: {table: TableIndex}}
      TableSize: {tag: 0x10, fields: {table: TableIndex}}
      TableFill: {tag: 0x11, fields: {table: TableIndex}}

  VectorOp:
    doc: The SIMD instructions.
    union: varu32
    variants:
      V128Load: {tag: 0x00, fields: {memory: MemoryArgument}}
      V128Load8x8S: {tag: 0x01, fields: {memory: MemoryArgument}}
      V128Load8x8U: {tag: 0x02, fields: {memory: MemoryArgument}}
      V128Load16x4S: {tag: 0x03, fields: {memory: MemoryArgument}}
      V128Load16x4U: {tag: 0x04, fields: {memory: MemoryArgument}}
      V128Load32x2S: {tag: 0x05, fields: {memory: MemoryArgument}}
      V128Load32x2U: {tag: 0x06, fields: {memory: MemoryArgument}}
      V128Load8Splat: {tag: 0x07, fields: {memory: MemoryArgument}}
      V128Load16Splat: {tag: 0x08, fields: {memory: MemoryArgument}}
      V128Load32Splat: {tag: 0x09, fields: {memory: MemoryArgument}}
      V128Load64Splat: {tag: 0x0A, fields: {memory: MemoryArgument}}
      V128Store: {tag: 0x0B, fields: {memory: MemoryArgument}}
      V128Const: {tag: 0x0C, fields: {value: u128}}
      I8x16Shuffle: {tag: 0x0D, fields: {lanes: array<u8; 16>}}
      I8x16Swizzle: 0x0E
      I8x16Splat: 0x0F
      I16x8Splat: 0x10
      I32x4Splat: 0x11
      I64x2Splat: 0x12
      F32x4Splat: 0x13
      F64x2Splat: 0x14
      I8x16ExtractLaneS: {tag: 0x15, fields: {lane: u8}}
      I8x16ExtractLaneU: {tag: 0x16, fields: {lane: u8}}
      I8x16ReplaceLane: {tag: 0x17, fields: {lane: u8}}
      I16x8ExtractLaneS: {tag: 0x18, fields: {lane: u8}}
      I16x8ExtractLaneU: {tag: 0x19, fields: {lane: u8}}
      I16x8ReplaceLane: {tag: 0x1A, fields: {lane: u8}}
      I32x4ExtractLane: {tag: 0x1B, fields: {lane: u8}}
      I32x4ReplaceLane: {tag: 0x1C, fields: {lane: u8}}
      I64x2ExtractLane: {tag: 0x1D, fields: {lane: u8}}
      I64x2ReplaceLane: {tag: 0x1E, fields: {lane: u8}}
      F32x4ExtractLane: {tag: 0x1F, fields: {lane: u8}}
      F32x4ReplaceLane: {tag: 0x20, fields: {lane: u8}}
      F64x2ExtractLane: {tag: 0x21, fields: {lane: u8}}
      F64x2ReplaceLane: {tag: 0x22, fields: {lane: u8}}
      I8x16Eq: 0x23
      I8x16Ne: 0x24
      I8x16LtS: 0x25
      I8x16LtU: 0x26
      I8x16GtS: 0x27
      I8x16GtU: 0x28
      I8x16LeS: 0x29
      I8x16LeU: 0x2A
      I8x16GeS: 0x2B
      I8x16GeU: 0x2C
      I16x8Eq: 0x2D
      I16x8Ne: 0x2E
      I16x8LtS: 0x2F
      I16x8LtU: 0x30
      I16x8GtS: 0x31
      I16x8GtU: 0x32
      I16x8LeS: 0x33
      I16x8LeU: 0x34
      I16x8GeS: 0x35
      I16x8GeU: 0x36
      I32x4Eq: 0x37
      I32x4Ne: 0x38
      I32x4LtS: 0x39
      I32x4LtU: 0x3A
      I32x4GtS: 0x3B
      I32x4GtU: 0x3C
      I32x4LeS: 0x3D
      I32x4LeU: 0x3E
      I32x4GeS: 0x3F
      I32x4GeU: 0x40
      F32x4Eq: 0x41
      F32x4Ne: 0x42
      F32x4Lt: 0x43
      F32x4Gt: 0x44
      F32x4Le: 0x45
      F32x4Ge: 0x46
      F64x2Eq: 0x47
      F64x2Ne: 0x48
      F64x2Lt: 0x49
      F64x2Gt: 0x4A
      F64x2Le: 0x4B
      F64x2Ge: 0x4C
      V128Not: 0x4D
      V128And: 0x4E
      V128Andnot: 0x4F
      V128Or: 0x50
      V128Xor: 0x51
      V128Bitselect: 0x52
      V128AnyTrue: 0x53
      V128Load8Lane: {tag: 0x54, fields: {memory: MemoryArgument, lane: u8}}
      V128Load16Lane: {tag: 0x55, fields: {memory: MemoryArgument, lane: u8}}
      V128Load32Lane: {tag: 0x56, fields: {memory: MemoryArgument, lane: u8}}
      V128Load64Lane: {tag: 0x57, fields: {memory: MemoryArgument, lane: u8}}
      V128Store8Lane: {tag: 0x58, fields: {memory: MemoryArgument, lane: u8}}
      V128Store16Lane: {tag: 0x59, fields: {memory: MemoryArgument, lane: u8}}
      V128Store32Lane: {tag: 0x5A, fields: {memory: MemoryArgument, lane: u8}}
      V128Store64Lane: {tag: 0x5B, fields: {memory: MemoryArgument, lane: u8}}
      V128Load32Zero: {tag: 0x5C, fields: {memory: MemoryArgument}}
      V128Load64Zero: {tag: 0x5D, fields: {memory: MemoryArgument}}
      F32x4DemoteF64x2Zero: 0x5E
      F64x2PromoteLowF32x4: 0x5F
      I8x16Abs: 0x60
      I8x16Neg: 0x61
      I8x16Popcnt: 0x62
      I8x16AllTrue: 0x63
      I8x16Bitmask: 0x64
      I8x16NarrowI16x8S: 0x65
      I8x16NarrowI16x8U: 0x66
      F32x4Ceil: 0x67
      F32x4Floor: 0x68
      F32x4Trunc: 0x69
      F32x4Nearest: 0x6A
      I8x16Shl: 0x6B
      I8x16ShrS: 0x6C
      I8x16ShrU: 0x6D
      I8x16Add: 0x6E
      I8x16AddSatS: 0x6F
      I8x16AddSatU: 0x70
      I8x16Sub: 0x71
      I8x16SubSatS: 0x72
      I8x16SubSatU: 0x73
      F64x2Ceil: 0x74
      F64x2Floor: 0x75
      I8x16MinS: 0x76
      I8x16MinU: 0x77
      I8x16MaxS: 0x78
      I8x16MaxU: 0x79
      F64x2Trunc: 0x7A
      I8x16AvgrU: 0x7B
      I16x8ExtaddPairwiseI8x16S: 0x7C
      I16x8ExtaddPairwiseI8x16U: 0x7D
      I32x4ExtaddPairwiseI16x8S: 0x7E
      I32x4ExtaddPairwiseI16x8U: 0x7F
      I16x8Abs: 0x80
      I16x8Neg: 0x81
      I16x8Q15mulrSatS: 0x82
      I16x8AllTrue: 0x83
      I16x8Bitmask: 0x84
      I16x8NarrowI32x4S: 0x85
      I16x8NarrowI32x4U: 0x86
      I16x8ExtendLowI8x16S: 0x87
      I16x8ExtendHighI8x16S: 0x88
      I16x8ExtendLowI8x16U: 0x89
      I16x8ExtendHighI8x16U: 0x8A
      I16x8Shl: 0x8B
      I16x8ShrS: 0x8C
      I16x8ShrU: 0x8D
      I16x8Add: 0x8E
      I16x8AddSatS: 0x8F
      I16x8AddSatU: 0x90
      I16x8Sub: 0x91
      I16x8SubSatS: 0x92
      I16x8SubSatU: 0x93
      F64x2Nearest: 0x94
      I16x8Mul: 0x95
      I16x8MinS: 0x96
      I16x8MinU: 0x97
      I16x8MaxS: 0x98
      I16x8MaxU: 0x99
      I16x8AvgrU: 0x9B
      I16x8ExtmulLowI8x16S: 0x9C
      I16x8ExtmulHighI8x16S: 0x9D
      I16x8ExtmulLowI8x16U: 0x9E
      I16x8ExtmulHighI8x16U: 0x9F
      I32x4Abs: 0xA0
      I32x4Neg: 0xA1
      I32x4AllTrue: 0xA3
      I32x4Bitmask: 0xA4
      I32x4ExtendLowI16x8S: 0xA7
      I32x4ExtendHighI16x8S: 0xA8
      I32x4ExtendLowI16x8U: 0xA9
      I32x4ExtendHighI16x8U: 0xAA
      I32x4Shl: 0xAB
      I32x4ShrS: 0xAC
      I32x4ShrU: 0xAD
      I32x4Add: 0xAE
      I32x4Sub: 0xB1
      I32x4Mul: 0xB5
      I32x4MinS: 0xB6
      I32x4MinU: 0xB7
      I32x4MaxS: 0xB8
      I32x4MaxU: 0xB9
      I32x4DotI16x8S: 0xBA
      I32x4ExtmulLowI16x8S: 0xBC
      I32x4ExtmulHighI16x8S: 0xBD
      I32x4ExtmulLowI16x8U: 0xBE
      I32x4ExtmulHighI16x8U: 0xBF
      I64x2Abs: 0xC0
      I64x2Neg: 0xC1
      I64x2AllTrue: 0xC3
      I64x2Bitmask: 0xC4
      I64x2ExtendLowI32x4S: 0xC7
      I64x2ExtendHighI32x4S: 0xC8
      I64x2ExtendLowI32x4U: 0xC9
      I64x2ExtendHighI32x4U: 0xCA
      I64x2Shl: 0xCB
      I64x2ShrS: 0xCC
      I64x2ShrU: 0xCD
      I64x2Add: 0xCE
      I64x2Sub: 0xD1
      I64x2Mul: 0xD5
      I64x2Eq: 0xD6
      I64x2Ne: 0xD7
      I64x2LtS: 0xD8
      I64x2GtS: 0xD9
      I64x2LeS: 0xDA
      I64x2GeS: 0xDB
      I64x2ExtmulLowI32x4S: 0xDC
      I64x2ExtmulHighI32x4S: 0xDD
      I64x2ExtmulLowI32x4U: 0xDE
      I64x2ExtmulHighI32x4U: 0xDF
      F32x4Abs: 0xE0
      F32x4Neg: 0xE1
      F32x4Sqrt: 0xE3
      F32x4Add: 0xE4
      F32x4Sub: 0xE5
      F32x4Mul: 0xE6
      F32x4Div: 0xE7
      F32x4Min: 0xE8
      F32x4Max: 0xE9
      F32x4Pmin: 0xEA
      F32x4Pmax: 0xEB
      F64x2Abs: 0xEC
      F64x2Neg: 0xED
      F64x2Sqrt: 0xEF
      F64x2Add: 0xF0
      F64x2Sub: 0xF1
      F64x2Mul: 0xF2
      F64x2Div: 0xF3
      F64x2Min: 0xF4
      F64x2Max: 0xF5
      F64x2Pmin: 0xF6
      F64x2Pmax: 0xF7
      I32x4TruncSatF32x4S: 0xF8
      I32x4TruncSatF32x4U: 0xF9
      F32x4ConvertI32x4S: 0xFA
      F32x4ConvertI32x4U: 0xFB
      I32x4TruncSatF64x2SZero: 0xFC
      I32x4TruncSatF64x2UZero: 0xFD
      F64x2ConvertLowI32x4S: 0xFE
      F64x2ConvertLowI32x4U: 0xFF
