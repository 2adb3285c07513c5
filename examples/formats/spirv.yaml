package: spirv_module
doc: A little-endian module of SPIR-V, which the Khronos Group specifies.
magic: {hex: "03022307"}
root: Module
types:
  Module:
    fields:
      version: Version
      generator: u32
      bound: {type: u32, doc: Every id is below it.}
      schema: u32
      instructions: list<Instruction, rest>
  Version:
    bits: u32
    fields: {zero: u8, minor: u8, major: u8}

  Id: {alias: u32}
  Ids:
    alias: list<Id, rest>
  Words:
    alias: list<u32, rest>
  Enumerant:
    alias: u32
    doc: A storage class, a decoration or the like. Extensions keep adding to these.

  Instruction:
    doc: Its first word holds the opcode, and then the count of all its words.
    union: u16
    size: {type: u16, unit: 4, plus: 1}
    unknown: Other
    variants:
      Undef: {tag: 1, fields: &result {type: Id, result: Id}}
      Name: {tag: 5, fields: {target: Id, name: &text {type: string<nul>, align: 4}}}
      MemberName: {tag: 6, fields: {type: Id, member: u32, name: *text}}
      String: {tag: 7, fields: {result: Id, text: *text}}
      Extension: {tag: 10, fields: {name: *text}}
      ExtInstImport: {tag: 11, fields: {result: Id, name: *text}}
      ExtInst:
        tag: 12
        fields: {<<: *result, set: Id, instruction: u32, operands: Words}
      MemoryModel: {tag: 14, fields: {addressing: Enumerant, memory: Enumerant}}
      EntryPoint:
        tag: 15
        fields: {model: Enumerant, function: Id, name: *text, interface: Ids}
      Capability: {tag: 17, fields: {capability: Enumerant}}

      TypeVoid: {tag: 19, fields: {result: Id}}
      TypeBool: {tag: 20, fields: {result: Id}}
      TypeInt: {tag: 21, fields: {result: Id, width: u32, signedness: u32}}
      TypeFloat:
        tag: 22
        fields: {result: Id, width: u32, encoding: "optional<Enumerant, rest>"}
      TypeVector: {tag: 23, fields: {result: Id, component: Id, count: u32}}
      TypeMatrix: {tag: 24, fields: {result: Id, column: Id, count: u32}}
      TypeImage:
        tag: 25
        fields:
          result: Id
          sampled_type: Id
          dim: Enumerant
          depth: u32
          arrayed: u32
          multisampled: u32
          sampled: u32
          format: Enumerant
          access: optional<Enumerant, rest>
      TypeSampler: {tag: 26, fields: {result: Id}}
      TypeSampledImage: {tag: 27, fields: {result: Id, image: Id}}
      TypeArray: {tag: 28, fields: {result: Id, element: Id, length: Id}}
      TypeRuntimeArray: {tag: 29, fields: {result: Id, element: Id}}
      TypeStruct: {tag: 30, fields: {result: Id, members: Ids}}
      TypeOpaque: {tag: 31, fields: {result: Id, name: *text}}
      TypePointer: {tag: 32, fields: {result: Id, storage: Enumerant, type: Id}}
      TypeFunction: {tag: 33, fields: {result: Id, returns: Id, parameters: Ids}}

      ConstantTrue: {tag: 41, fields: *result}
      ConstantFalse: {tag: 42, fields: *result}
      Constant: {tag: 43, fields: &literal {<<: *result, value: Words}}
      ConstantComposite: {tag: 44, fields: &composite {<<: *result, parts: Ids}}
      ConstantNull: {tag: 46, fields: *result}
      SpecConstantTrue: {tag: 48, fields: *result}
      SpecConstantFalse: {tag: 49, fields: *result}
      SpecConstant: {tag: 50, fields: *literal}
      SpecConstantComposite: {tag: 51, fields: *composite}

      Function: {tag: 54, fields: {<<: *result, control: u32, signature: Id}}
      FunctionParameter: {tag: 55, fields: *result}
      FunctionEnd: 56
      FunctionCall: {tag: 57, fields: {<<: *result, function: Id, arguments: Ids}}
      Variable:
        tag: 59
        fields: {<<: *result, storage: Enumerant, initializer: "optional<Id, rest>"}
      Load: {tag: 61, fields: {<<: *result, pointer: Id, access: Words}}
      Store: {tag: 62, fields: {pointer: Id, value: Id, access: Words}}
      AccessChain: {tag: 65, fields: {<<: *result, base: Id, indices: Ids}}
      Decorate: {tag: 71, fields: {target: Id, decoration: Enumerant, operands: Words}}

      SNegate: {tag: 126, fields: &unary {<<: *result, operand: Id}}
      FNegate: {tag: 127, fields: *unary}
      IAdd: {tag: 128, fields: &binary {<<: *result, left: Id, right: Id}}
      FAdd: {tag: 129, fields: *binary}
      ISub: {tag: 130, fields: *binary}
      FSub: {tag: 131, fields: *binary}
      IMul: {tag: 132, fields: *binary}
      FMul: {tag: 133, fields: *binary}
      UDiv: {tag: 134, fields: *binary}
      SDiv: {tag: 135, fields: *binary}
      FDiv: {tag: 136, fields: *binary}
      UMod: {tag: 137, fields: *binary}
      SRem: {tag: 138, fields: *binary}
      SMod: {tag: 139, fields: *binary}
      FRem: {tag: 140, fields: *binary}
      FMod: {tag: 141, fields: *binary}
      VectorTimesScalar: {tag: 142, fields: *binary}
      MatrixTimesScalar: {tag: 143, fields: *binary}
      VectorTimesMatrix: {tag: 144, fields: *binary}
      MatrixTimesVector: {tag: 145, fields: *binary}
      MatrixTimesMatrix: {tag: 146, fields: *binary}
      OuterProduct: {tag: 147, fields: *binary}
      Dot: {tag: 148, fields: *binary}
      IAddCarry: {tag: 149, fields: *binary}
      ISubBorrow: {tag: 150, fields: *binary}
      UMulExtended: {tag: 151, fields: *binary}
      SMulExtended: {tag: 152, fields: *binary}

      Label: {tag: 248, fields: {result: Id}}
      Branch: {tag: 249, fields: {target: Id}}
      Return: 253
      ReturnValue: {tag: 254, fields: {value: Id}}
