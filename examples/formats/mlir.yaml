package: mlir_bytecode
doc: MLIR bytecode, of the LLVM project, in which StableHLO is stored.
magic: {hex: 4d4cef52}
version: {value: 6, type: prefix64, oldest: 5}
length: prefix64
root: File
types:
  Index: {alias: prefix64}
  File: {fields: {producer: string<nul>, sections: "list<Section, rest>"}}
  Section:
    bits: u8
    fields:
      id: u7
      is_aligned: bool
      length: prefix64
      alignment: {type: optional<Alignment>, if: is_aligned}
      body: {type: Body, tag: id, size: length}
  Alignment: {fields: {to: {type: prefix64, align: {to: to, fill: 0xcb}}}}
  Body:
    union: u8
    variants:
      Strings:
        tag: 0
        fields:
          lengths: {type: list<prefix64>, doc: The last string's comes first.}
          text: {type: bytes<rest>, doc: Each string ends in a zero byte.}
      Dialects:
        tag: 1
        fields: {dialects: list<Dialect>, name_count: prefix64, groups: "list<OpNames, rest>"}
      AttributesAndTypes: {tag: 2, type: bytes<rest>}
      AttributeAndTypeSizes:
        tag: 3
        fields: {attribute_count: prefix64, type_count: prefix64, groups: "list<Entries, rest>"}
      Ir: {tag: 4, fields: {block: Block}}
      Resources: {tag: 5, type: bytes<rest>}
      ResourceSizes:
        tag: 6
        fields: {external: list<ResourceGroup>, of_dialects: "list<ResourceGroup, rest>"}
      Properties: {tag: 8, type: list<bytes>}

  Dialect:
    bits: prefix64
    fields:
      has_version: bool
      name: Index
      version: {type: optional<DialectVersion>, if: has_version}
  DialectVersion: {fields: {section: {type: u8, const: 7}, value: bytes}}
  OpNames: {fields: {dialect: Index, names: list<OpName>}}
  OpName: {bits: prefix64, fields: {is_registered: bool, name: Index}}
  Entries: {fields: {dialect: Index, entries: list<Entry>}}
  Entry: {bits: prefix64, fields: {is_binary: bool, size: u64}}
  ResourceGroup: {fields: {owner: Index, resources: list<Resource>}}
  Resource: {fields: {key: Index, size: prefix64, kind: u8}}

  Block:
    bits: prefix64
    fields:
      has_arguments: bool
      op_count: u64
      arguments: {type: optional<Arguments>, if: has_arguments}
      ops: {type: list<Op>, count: op_count}
  Arguments:
    fields:
      values: list<Argument>
      mask: u8
      use_order: {type: optional<UseOrder>, if: mask and len(values) <= 1}
      use_orders: {type: optional<list<UseOrderOf>>, if: mask and len(values) > 1}
  Argument:
    bits: prefix64
    fields:
      has_location: bool
      type: Index
      location: {type: optional<Index>, if: has_location}
  Op:
    fields:
      name: Index
      mask: u8
      location: Index
      attributes: {type: optional<Index>, if: mask & 0x01}
      properties: {type: optional<Index>, if: mask & 0x40}
      result_types: {type: optional<list<Index>>, if: mask & 0x02}
      operands: {type: optional<list<Index>>, if: mask & 0x04}
      successors: {type: optional<list<Index>>, if: mask & 0x08}
      use_order: {type: optional<UseOrder>, if: mask & 0x20 and len(result_types) <= 1}
      use_orders: {type: optional<list<UseOrderOf>>, if: mask & 0x20 and len(result_types) > 1}
      regions: {type: optional<Regions>, if: mask & 0x10}
  UseOrderOf: {fields: {value: Index, order: UseOrder}}
  UseOrder:
    bits: prefix64
    fields: {is_in_pairs: bool, count: u64, indices: {type: list<Index>, count: count}}
  Regions:
    union: u1
    bits: prefix64
    variants:
      Inline: {tag: 0, fields: {count: u64, regions: {type: list<Region>, count: count}}}
      Isolated:
        tag: 1
        fields:
          count: u64
          section: {type: u8, const: 4}
          length: prefix64
          regions: {type: list<Region>, count: count, size: length}
  Region:
    fields:
      block_count: prefix64
      value_count: {type: optional<prefix64>, if: block_count}
      blocks: {type: list<Block>, count: block_count}
