package: jvm_class
doc: A class file, as in chapters 4 and 6 of Oracle's Java Virtual Machine Specification.
magic: {hex: cafebabe}
endian: big
length: u16
root: ClassFile
roots: [
  Code, ConstantValue, StackMapTable, Exceptions, InnerClasses, EnclosingMethod, Signature,
  SourceFile, LineNumberTable, LocalVariableTable, Annotations, ParameterAnnotations,
  ElementValue, BootstrapMethods, MethodParameters, NestHost, Classes, RecordComponents,
]
types:
  ClassFile:
    fields:
      minor_version: u16
      major_version: u16
      constants: list<Constant, PoolCount>
      access: Access
      this_class: Index
      super_class: Index
      interfaces: list<Index>
      fields: list<Member>
      methods: list<Member>
      attributes: list<Attribute>
  PoolCount: {int: u16, plus: 1}
  Index: {alias: u16, doc: "A place in the constant pool, from 1. Zero stands for none."}
  Access:
    enum: u16
    flags: true
    values:
      Public: 0x0001
      Private: 0x0002
      Protected: 0x0004
      Static: 0x0008
      Final: 0x0010
      Synchronized: {value: 0x0020, doc: "On a class, ACC_SUPER."}
      Volatile: {value: 0x0040, doc: "On a method, ACC_BRIDGE."}
      Transient: {value: 0x0080, doc: "On a method, ACC_VARARGS."}
      Native: 0x0100
      Interface: 0x0200
      Abstract: 0x0400
      Strict: 0x0800
      Synthetic: 0x1000
      Annotation: 0x2000
      Enum: 0x4000
      Module: {value: 0x8000, doc: "On a parameter, ACC_MANDATED."}
  Member:
    fields: {access: Access, name: Index, descriptor: Index, attributes: list<Attribute>}
  Attribute:
    doc: Its name says which of the further roots its info is.
    fields: {name: Index, info: bytes<u32>}

  Constant:
    union: u8
    variants:
      Utf8: {tag: 1, type: bytes, doc: "Modified UTF-8, which is not always valid UTF-8."}
      Integer: {tag: 3, type: i32}
      Float: {tag: 4, type: f32}
      Long: {tag: 5, type: i64, takes: 2}
      Double: {tag: 6, type: f64, takes: 2}
      Class: {tag: 7, fields: {name: Index}}
      String: {tag: 8, fields: {text: Index}}
      Fieldref: {tag: 9, fields: &member {owner: Index, name_and_type: Index}}
      Methodref: {tag: 10, fields: *member}
      InterfaceMethodref: {tag: 11, fields: *member}
      NameAndType: {tag: 12, fields: {name: Index, descriptor: Index}}
      MethodHandle: {tag: 15, fields: {kind: u8, reference: Index}}
      MethodType: {tag: 16, fields: {descriptor: Index}}
      Dynamic: {tag: 17, fields: &dynamic {bootstrap_method: u16, name_and_type: Index}}
      DynamicCallSite: {tag: 18, fields: *dynamic}
      Module: {tag: 19, fields: {name: Index}}
      Package: {tag: 20, fields: {name: Index}}

  Code:
    fields:
      max_stack: u16
      max_locals: u16
      instructions: sized<list<Instruction, rest>, u32>
      handlers: list<Handler>
      attributes: list<Attribute>
  Handler: {fields: {start: u16, end: u16, handler: u16, catch_type: Index}}
  ConstantValue: {fields: {value: Index}}
  Exceptions: {fields: {classes: list<Index>}}
  InnerClasses: {fields: {classes: list<InnerClass>}}
  InnerClass: {fields: {inner: Index, outer: Index, name: Index, access: Access}}
  EnclosingMethod: {fields: {owner: Index, method: Index}}
  Signature: {fields: {signature: Index}}
  SourceFile: {fields: {name: Index}}
  LineNumberTable: {fields: {lines: list<Line>}}
  Line: {fields: {start: u16, number: u16}}
  LocalVariableTable: {doc: Also a LocalVariableTypeTable., fields: {locals: list<Local>}}
  Local: {fields: {start: u16, length: u16, name: Index, descriptor: Index, slot: u16}}
  BootstrapMethods: {fields: {methods: list<BootstrapMethod>}}
  BootstrapMethod: {fields: {handle: Index, arguments: list<Index>}}
  MethodParameters: {fields: {parameters: "list<Parameter, u8>"}}
  Parameter: {fields: {name: Index, access: Access}}
  NestHost: {fields: {host: Index}}
  Classes: {doc: NestMembers or PermittedSubclasses., fields: {classes: list<Index>}}
  RecordComponents: {doc: The attribute Record., fields: {components: list<Component>}}
  Component: {fields: {name: Index, descriptor: Index, attributes: list<Attribute>}}

  StackMapTable: {fields: {frames: list<Frame>}}
  Frame:
    fields:
      kind: u8
      offset_delta: {type: optional<u16>, if: kind >= 247}
      stack_item: {type: optional<VerificationType>, if: 64 <= kind < 128 or kind == 247}
      appended: {type: list<VerificationType>, count: (251 < kind < 255) * (kind - 251)}
      locals: {type: optional<list<VerificationType>>, if: kind == 255}
      stack: {type: optional<list<VerificationType>>, if: kind == 255}
  VerificationType:
    union: u8
    variants:
      TopVariable: 0
      IntegerVariable: 1
      FloatVariable: 2
      DoubleVariable: 3
      LongVariable: 4
      NullVariable: 5
      UninitializedThis: 6
      ObjectVariable: {tag: 7, fields: {type: Index}}
      Uninitialized: {tag: 8, fields: {offset: u16}}

  Annotations:
    doc: RuntimeVisibleAnnotations or RuntimeInvisibleAnnotations.
    fields: {annotations: list<Annotation>}
  ParameterAnnotations: {fields: {parameters: "list<Annotations, u8>"}}
  Annotation: {fields: {type: Index, elements: list<Element>}}
  Element: {fields: {name: Index, value: ElementValue}}
  ElementValue:
    doc: Also the attribute AnnotationDefault.
    union: u8
    variants:
      ByteValue: {tag: B, fields: &constant {index: Index}}
      CharValue: {tag: C, fields: *constant}
      DoubleValue: {tag: D, fields: *constant}
      FloatValue: {tag: F, fields: *constant}
      IntValue: {tag: I, fields: *constant}
      LongValue: {tag: J, fields: *constant}
      ShortValue: {tag: S, fields: *constant}
      BooleanValue: {tag: Z, fields: *constant}
      StringValue: {tag: s, fields: *constant}
      ClassValue: {tag: c, fields: *constant}
      EnumValue: {tag: e, fields: {type: Index, name: Index}}
      AnnotationValue: {tag: "@", fields: {annotation: Annotation}}
      ArrayValue: {tag: "[", fields: {values: list<ElementValue>}}

  ArrayType:
    enum: u8
    values: {Boolean: 4, Char: 5, Float: 6, Double: 7, Byte: 8, Short: 9, Int: 10, Long: 11}
  Case: {fields: {key: i32, offset: i32}}
  Instruction:
    doc: An offset counts bytes from the instruction's own start.
    union: u8
    variants:
      Nop: 0
      AconstNull: 1
      IconstM1: 2
      Iconst0: 3
      Iconst1: 4
      Iconst2: 5
      Iconst3: 6
      Iconst4: 7
      Iconst5: 8
      Lconst0: 9
      Lconst1: 10
      Fconst0: 11
      Fconst1: 12
      Fconst2: 13
      Dconst0: 14
      Dconst1: 15
      Bipush: {tag: 16, type: i8}
      Sipush: {tag: 17, type: i16}
      Ldc: {tag: 18, fields: {index: u8}}
      LdcW: {tag: 19, fields: &pooled {index: Index}}
      Ldc2W: {tag: 20, fields: *pooled}
      Iload: {tag: 21, fields: &local {local: u8}}
      Lload: {tag: 22, fields: *local}
      Fload: {tag: 23, fields: *local}
      Dload: {tag: 24, fields: *local}
      Aload: {tag: 25, fields: *local}
      Iload0: 26
      Iload1: 27
      Iload2: 28
      Iload3: 29
      Lload0: 30
      Lload1: 31
      Lload2: 32
      Lload3: 33
      Fload0: 34
      Fload1: 35
      Fload2: 36
      Fload3: 37
      Dload0: 38
      Dload1: 39
      Dload2: 40
      Dload3: 41
      Aload0: 42
      Aload1: 43
      Aload2: 44
      Aload3: 45
      Iaload: 46
      Laload: 47
      Faload: 48
      Daload: 49
      Aaload: 50
      Baload: 51
      Caload: 52
      Saload: 53
      Istore: {tag: 54, fields: *local}
      Lstore: {tag: 55, fields: *local}
      Fstore: {tag: 56, fields: *local}
      Dstore: {tag: 57, fields: *local}
      Astore: {tag: 58, fields: *local}
      Istore0: 59
      Istore1: 60
      Istore2: 61
      Istore3: 62
      Lstore0: 63
      Lstore1: 64
      Lstore2: 65
      Lstore3: 66
      Fstore0: 67
      Fstore1: 68
      Fstore2: 69
      Fstore3: 70
      Dstore0: 71
      Dstore1: 72
      Dstore2: 73
      Dstore3: 74
      Astore0: 75
      Astore1: 76
      Astore2: 77
      Astore3: 78
      Iastore: 79
      Lastore: 80
      Fastore: 81
      Dastore: 82
      Aastore: 83
      Bastore: 84
      Castore: 85
      Sastore: 86
      Pop: 87
      Pop2: 88
      Dup: 89
      DupX1: 90
      DupX2: 91
      Dup2: 92
      Dup2X1: 93
      Dup2X2: 94
      Swap: 95
      Iadd: 96
      Ladd: 97
      Fadd: 98
      Dadd: 99
      Isub: 100
      Lsub: 101
      Fsub: 102
      Dsub: 103
      Imul: 104
      Lmul: 105
      Fmul: 106
      Dmul: 107
      Idiv: 108
      Ldiv: 109
      Fdiv: 110
      Ddiv: 111
      Irem: 112
      Lrem: 113
      Frem: 114
      Drem: 115
      Ineg: 116
      Lneg: 117
      Fneg: 118
      Dneg: 119
      Ishl: 120
      Lshl: 121
      Ishr: 122
      Lshr: 123
      Iushr: 124
      Lushr: 125
      Iand: 126
      Land: 127
      Ior: 128
      Lor: 129
      Ixor: 130
      Lxor: 131
      Iinc: {tag: 132, fields: {local: u8, by: i8}}
      I2l: 133
      I2f: 134
      I2d: 135
      L2i: 136
      L2f: 137
      L2d: 138
      F2i: 139
      F2l: 140
      F2d: 141
      D2i: 142
      D2l: 143
      D2f: 144
      I2b: 145
      I2c: 146
      I2s: 147
      Lcmp: 148
      Fcmpl: 149
      Fcmpg: 150
      Dcmpl: 151
      Dcmpg: 152
      Ifeq: {tag: 153, fields: &branch {offset: i16}}
      Ifne: {tag: 154, fields: *branch}
      Iflt: {tag: 155, fields: *branch}
      Ifge: {tag: 156, fields: *branch}
      Ifgt: {tag: 157, fields: *branch}
      Ifle: {tag: 158, fields: *branch}
      IfIcmpeq: {tag: 159, fields: *branch}
      IfIcmpne: {tag: 160, fields: *branch}
      IfIcmplt: {tag: 161, fields: *branch}
      IfIcmpge: {tag: 162, fields: *branch}
      IfIcmpgt: {tag: 163, fields: *branch}
      IfIcmple: {tag: 164, fields: *branch}
      IfAcmpeq: {tag: 165, fields: *branch}
      IfAcmpne: {tag: 166, fields: *branch}
      Goto: {tag: 167, fields: *branch}
      Jsr: {tag: 168, fields: *branch}
      Ret: {tag: 169, fields: *local}
      Tableswitch:
        tag: 170
        fields:
          default: {type: i32, pad: 4}
          low: i32
          high: i32
          offsets: {type: list<i32>, count: high - low + 1}
      Lookupswitch:
        tag: 171
        fields:
          default: {type: i32, pad: 4}
          cases: list<Case, i32>
      Ireturn: 172
      Lreturn: 173
      Freturn: 174
      Dreturn: 175
      Areturn: 176
      Return: 177
      Getstatic: {tag: 178, fields: *pooled}
      Putstatic: {tag: 179, fields: *pooled}
      Getfield: {tag: 180, fields: *pooled}
      Putfield: {tag: 181, fields: *pooled}
      Invokevirtual: {tag: 182, fields: *pooled}
      Invokespecial: {tag: 183, fields: *pooled}
      Invokestatic: {tag: 184, fields: *pooled}
      Invokeinterface:
        tag: 185
        fields:
          index: Index
          count: u8
          zero: {type: u8, const: 0}
      Invokedynamic:
        tag: 186
        fields:
          index: Index
          zero: {type: u16, const: 0}
      New: {tag: 187, fields: *pooled}
      Newarray: {tag: 188, fields: {type: ArrayType}}
      Anewarray: {tag: 189, fields: *pooled}
      Arraylength: 190
      Athrow: 191
      Checkcast: {tag: 192, fields: *pooled}
      Instanceof: {tag: 193, fields: *pooled}
      Monitorenter: 194
      Monitorexit: 195
      Wide: {tag: 196, fields: {op: WideOp}}
      Multianewarray: {tag: 197, fields: {index: Index, dimensions: u8}}
      Ifnull: {tag: 198, fields: *branch}
      Ifnonnull: {tag: 199, fields: *branch}
      GotoW: {tag: 200, fields: {offset: i32}}
      JsrW: {tag: 201, fields: {offset: i32}}
  WideOp:
    union: u8
    variants:
      WideIload: {tag: 21, fields: &wide {local: u16}}
      WideLload: {tag: 22, fields: *wide}
      WideFload: {tag: 23, fields: *wide}
      WideDload: {tag: 24, fields: *wide}
      WideAload: {tag: 25, fields: *wide}
      WideIstore: {tag: 54, fields: *wide}
      WideLstore: {tag: 55, fields: *wide}
      WideFstore: {tag: 56, fields: *wide}
      WideDstore: {tag: 57, fields: *wide}
      WideAstore: {tag: 58, fields: *wide}
      WideIinc: {tag: 132, fields: {local: u16, by: i16}}
      WideRet: {tag: 169, fields: *wide}

references:
  Index: &constant-pool {to: ClassFile.constants, first: 1, none: 0}
  Ldc.index: *constant-pool
  Attribute.info:
    by: name.value
    holds:
      AnnotationDefault: ElementValue
      BootstrapMethods: BootstrapMethods
      Code: Code
      ConstantValue: ConstantValue
      EnclosingMethod: EnclosingMethod
      Exceptions: Exceptions
      InnerClasses: InnerClasses
      LineNumberTable: LineNumberTable
      LocalVariableTable: LocalVariableTable
      LocalVariableTypeTable: LocalVariableTable
      MethodParameters: MethodParameters
      NestHost: NestHost
      NestMembers: Classes
      PermittedSubclasses: Classes
      Record: RecordComponents
      RuntimeInvisibleAnnotations: Annotations
      RuntimeInvisibleParameterAnnotations: ParameterAnnotations
      RuntimeVisibleAnnotations: Annotations
      RuntimeVisibleParameterAnnotations: ParameterAnnotations
      Signature: Signature
      SourceDebugExtension: bytes
      SourceFile: SourceFile
      StackMapTable: StackMapTable
