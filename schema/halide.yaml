# Halide gives each field the next slot, so order matters here, and new fields go last.
# `explicit` marks the numbers for which zero would be a wrong guess.
package: opwire_halide
doc: A serialized Halide 21 pipeline (.hlpipe), of serialization version 18.0.1.
wire: flatbuffers
magic: {text: HLDE, optional: true}  # Halide declares it, but does not write it
root: Pipeline

types:
  # ---- The pipeline ----

  Pipeline:
    doc: Functions are referred to by position, parameters and buffers by name.
    fields:
      funcs: list<Func>
      output_names: list<string>
      requirements: list<Stmt>
      func_names_in_order: {type: list<string>, doc: The name of each of `funcs`.}
      parameters: {type: list<Parameter>, doc: In practice the functions' output buffers.}
      external_parameters: {type: list<ExternalParameter>, doc: The caller binds these by name.}
      buffers: list<Buffer>
      halide_version: {type: string, doc: Halide warns of any but its own.}
      serialization_version: {type: string, doc: Halide 21 loads only "18.0.1".}

  Func:
    doc: A function, with its definitions and its schedule.
    fields:
      name: string
      origin_name: string
      output_types: list<Type>
      required_types: list<Type>
      required_dims: {type: i32, explicit: true, doc: -1 for any number.}
      args: list<string>
      func_schedule: FuncSchedule
      init_def: Definition
      updates: list<Definition>
      debug_file: string
      output_buffers_names: {type: list<string>, doc: A parameter's name for each output.}
      extern_arguments: list<ExternFuncArgument>
      extern_function_name: string
      extern_mangling: NameMangling
      extern_function_device_api: DeviceAPI
      extern_proxy_expr: Expr
      trace_loads: bool
      trace_stores: bool
      trace_realizations: bool
      trace_tags: list<string>
      no_profiling: bool
      frozen: bool

  Definition:
    doc: One stage of a function, as in f(args) = values.
    fields:
      is_init: bool
      predicate: Expr
      values: list<Expr>
      args: list<Expr>
      stage_schedule: StageSchedule
      specializations: list<Specialization>
      source_location: string

  Specialization:
    fields: {condition: Expr, definition: Definition, failure_message: string}

  ExternFuncArgument:
    doc: Only the field that `arg_type` calls for is filled.
    fields:
      arg_type: ExternFuncArgumentType
      func_index: &func_index {type: i32, explicit: true, doc: "A position in `Pipeline.funcs`, or -1."}
      buffer_name: optional<string>
      expr: optional<Expr>
      image_param_name: optional<string>

  ExternFuncArgumentType:
    enum: u8
    values: {UndefinedArg: 0, FuncArg: 1, BufferArg: 2, ExprArg: 3, ImageParamArg: 4}

  NameMangling:
    enum: u8
    values: {Default: 0, C: 1, CPlusPlus: 2}

  FuncMapping:
    doc: Declared by Halide, and not in use.
    fields: {name: string, index: i32}

  # ---- Parameters and buffers ----

  Parameter:
    doc: A buffer has `buffer_constraints`, and a scalar the `scalar_` fields.
    fields:
      defined: bool
      is_buffer: bool
      type: Type
      dimensions: i32
      name: string
      host_alignment: i32
      buffer_constraints: optional<list<BufferConstraint>>
      memory_type: MemoryType
      scalar_data: {type: optional<u64>, doc: The bits of its value.}
      scalar_default: optional<Expr>
      scalar_min: optional<Expr>
      scalar_max: optional<Expr>
      scalar_estimate: optional<Expr>

  BufferConstraint:
    fields: {min: Expr, extent: Expr, stride: Expr, min_estimate: Expr, extent_estimate: Expr}

  ExternalParameter:
    doc: An input. Its range, estimate and value are not in the file.
    fields: {is_buffer: bool, type: Type, dimensions: i32, name: string}

  Buffer:
    doc: An array that is stored in the file.
    fields:
      defined: bool
      name: string
      type: Type
      dimensions: i32
      dims: list<BufferDimension>
      data: {type: bytes, doc: "Dense, in the order of the strides, whatever their size."}

  BufferDimension:
    fields: {min: i32, extent: i32, stride: i32}

  Type:
    fields:
      code: {type: TypeCode, explicit: true}
      bits: {type: u8, explicit: true}
      lanes: {type: i32, explicit: true, doc: 1 for a scalar.}

  TypeCode:
    enum: i8
    values: {Int: 0, UInt: 1, Float: 2, Handle: 3, BFloat: 4}

  MemoryType:
    enum: i8
    values:
      {Auto: 0, Heap: 1, Stack: 2, Register: 3, GPUShared: 4, GPUTexture: 5, LockedCache: 6,
       VTCM: 7, AMXTile: 8}

  # ---- Expressions ----

  Expr:
    union: u8
    variants:
      IntImm: {tag: 1, fields: {value: {type: i64, explicit: true}, type: Type}}
      UIntImm: {tag: 2, fields: {value: {type: u64, explicit: true}, type: Type}}
      FloatImm: {tag: 3, fields: {value: {type: f64, explicit: true}, type: Type}}
      StringImm: {tag: 4, fields: {value: string}}
      Cast: {tag: 5, fields: {value: Expr, type: Type}}
      Reinterpret: {tag: 6, fields: {value: Expr, type: Type}}
      Add: {tag: 7, fields: &binary {a: Expr, b: Expr}}
      Sub: {tag: 8, fields: *binary}
      Mul: {tag: 9, fields: *binary}
      Div: {tag: 10, fields: *binary}
      Mod: {tag: 11, fields: *binary}
      Min: {tag: 12, fields: *binary}
      Max: {tag: 13, fields: *binary}
      EQ: {tag: 14, fields: *binary}
      NE: {tag: 15, fields: *binary}
      LT: {tag: 16, fields: *binary}
      LE: {tag: 17, fields: *binary}
      GT: {tag: 18, fields: *binary}
      GE: {tag: 19, fields: *binary}
      And: {tag: 20, fields: *binary}
      Or: {tag: 21, fields: *binary}
      Not: {tag: 22, fields: {a: Expr}}
      Select: {tag: 23, fields: {condition: Expr, true_value: Expr, false_value: Expr}}
      Load:
        tag: 24
        fields:
          name: string
          predicate: Expr
          index: Expr
          image_name: &image_name {type: string, doc: "One of `Pipeline.buffers`, or empty."}
          param_name: &param_name {type: string, doc: "One of the pipeline's parameters, or empty."}
          alignment: ModulusRemainder
          type: Type
      Ramp: {tag: 25, fields: {base: Expr, stride: Expr, lanes: &lanes {type: i32, explicit: true}}}
      Broadcast: {tag: 26, fields: {value: Expr, lanes: *lanes}}
      Let: {tag: 27, fields: {name: string, value: Expr, body: Expr}}
      Call:
        tag: 28
        doc: A use of a function, an image, an extern function or an intrinsic.
        fields:
          name: string
          args: list<Expr>
          call_type: {type: CallType, explicit: true}
          func_index: *func_index
          value_index: {type: i32, doc: Which element of a tuple.}
          image_name: *image_name
          param_name: *param_name
          type: Type
      Variable:
        tag: 29
        fields:
          name: string
          type: Type
          param_name: *param_name
          image_name: *image_name
          reduction_domain: ReductionDomain
      Shuffle: {tag: 30, fields: {vectors: list<Expr>, indices: list<i32>}}
      VectorReduce: {tag: 31, fields: {value: Expr, reduction_op: VectorReduceOp, lanes: *lanes}}
      UndefinedExpr: {tag: 32, doc: Stands where there is no expression.}

  CallType:
    enum: u8
    values:
      {Image: 0, Extern: 1, ExternCPlusPlus: 2, PureExtern: 3, Halide: 4, Intrinsic: 5,
       PureIntrinsic: 6}

  VectorReduceOp:
    enum: u8
    values: {Add: 0, SaturatingAdd: 1, Mul: 2, Min: 3, Max: 4, And: 5, Or: 6}

  ReductionDomain:
    doc: A plain variable has one too, which is not `defined` and holds nothing.
    fields:
      defined: bool
      domain: optional<list<ReductionVariable>>
      predicate: optional<Expr>
      frozen: bool

  ReductionVariable:
    fields: {var: string, min: Expr, extent: Expr}

  ModulusRemainder:
    fields: {modulus: i64, remainder: i64}

  # ---- Statements ----

  Stmt:
    union: u8
    variants:
      LetStmt: {tag: 1, fields: {name: string, value: Expr, body: Stmt}}
      AssertStmt: {tag: 2, fields: {condition: Expr, message: Expr}}
      ProducerConsumer: {tag: 3, fields: {name: string, is_producer: bool, body: Stmt}}
      For:
        tag: 4
        fields:
          name: string
          min: Expr
          extent: Expr
          for_type: ForType
          partition_policy: Partition
          device_api: DeviceAPI
          body: Stmt
      Store:
        tag: 5
        fields:
          name: string
          predicate: Expr
          value: Expr
          index: Expr
          param_name: *param_name
          alignment: ModulusRemainder
      Provide: {tag: 6, fields: {name: string, values: list<Expr>, args: list<Expr>, predicate: Expr}}
      Allocate:
        tag: 7
        fields:
          name: string
          type: Type
          memory_type: MemoryType
          extents: list<Expr>
          condition: Expr
          new_expr: Expr
          free_function: string
          padding: i32
          body: Stmt
      Free: {tag: 8, fields: {name: string}}
      Realize:
        tag: 9
        fields:
          name: string
          types: list<Type>
          memory_type: MemoryType
          bounds: list<Range>
          condition: Expr
          body: Stmt
      Block: {tag: 10, fields: {first: Stmt, rest: Stmt}}
      IfThenElse: {tag: 11, fields: {condition: Expr, then_case: Stmt, else_case: Stmt}}
      Evaluate: {tag: 12, fields: {value: Expr}}
      Prefetch:
        tag: 13
        fields:
          name: string
          types: list<Type>
          bounds: list<Range>
          prefetch: PrefetchDirective
          condition: Expr
          body: Stmt
      Acquire: {tag: 14, fields: {semaphore: Expr, count: Expr, body: Stmt}}
      Fork: {tag: 15, fields: {first: Stmt, rest: Stmt}}
      Atomic: {tag: 16, fields: {producer_name: string, mutex_name: string, body: Stmt}}
      HoistedStorage: {tag: 17, fields: {name: string, body: Stmt}}
      UndefinedStmt: {tag: 18, doc: Stands where there is no statement.}

  Range:
    fields: {min: Expr, extent: Expr}

  # ---- Schedules ----

  FuncSchedule:
    doc: Where a function is computed and stored.
    fields:
      store_level: LoopLevel
      compute_level: LoopLevel
      hoist_storage_level: LoopLevel
      storage_dims: list<StorageDim>
      bounds: list<Bound>
      estimates: list<Bound>
      wrappers: list<WrapperRef>
      memory_type: MemoryType
      memoized: bool
      async: bool
      ring_buffer: Expr
      memoize_eviction_key: Expr

  LoopLevel:
    doc: With empty names it is inline, and with the `var_name` "__root" the root.
    fields:
      func_name: string
      stage_index: {type: i32, explicit: true, doc: -1 for the last stage.}
      var_name: string
      is_rvar: bool
      locked: bool

  StorageDim:
    fields: {var: string, alignment: Expr, bound: Expr, fold_factor: Expr, fold_forward: bool}

  Bound:
    fields: {var: string, min: Expr, extent: Expr, modulus: Expr, remainder: Expr}

  WrapperRef:
    doc: The function `func_name` calls the wrapper instead; with no name, all do.
    fields: {func_name: string, func_index: *func_index}

  StageSchedule:
    doc: The loops of one definition.
    fields:
      rvars: list<ReductionVariable>
      splits: list<Split>
      dims: {type: list<Dim>, doc: "Innermost first, ending with `__outermost`."}
      prefetches: list<PrefetchDirective>
      fuse_level: FuseLoopLevel
      fused_pairs: list<FusedPair>
      touched: bool
      allow_race_conditions: bool
      atomic: bool
      override_atomic_associativity_test: bool

  Split:
    fields:
      old_var: string
      outer: string
      inner: string
      factor: Expr
      exact: bool
      tail: TailStrategy
      split_type: SplitType

  SplitType:
    enum: u8
    values: {SplitVar: 0, RenameVar: 1, FuseVars: 2}

  TailStrategy:
    enum: u8
    values:
      {RoundUp: 0, GuardWithIf: 1, Predicate: 2, PredicateLoads: 3, PredicateStores: 4,
       ShiftInwards: 5, ShiftInwardsAndBlend: 6, RoundUpAndBlend: 7, Auto: 8}

  Dim:
    fields:
      var: string
      for_type: ForType
      device_api: DeviceAPI
      dim_type: DimType
      partition_policy: Partition

  DimType:
    enum: u8
    values: {PureVar: 0, PureRVar: 1, ImpureRVar: 2}

  ForType:
    enum: i8
    values:
      {Serial: 0, Parallel: 1, Vectorized: 2, Unrolled: 3, Extern: 4, GPUBlock: 5,
       GPUThread: 6, GPULane: 7}

  Partition:
    enum: i8
    values: {Auto: 0, Never: 1, Always: 2}

  DeviceAPI:
    enum: i8
    values:
      {None: 0, Host: 1, Default_GPU: 2, CUDA: 3, OpenCL: 4, Metal: 5, Hexagon: 6,
       HexagonDma: 7, D3D12Compute: 8, Vulkan: 9, WebGPU: 10}

  PrefetchDirective:
    fields:
      name: string
      at: string
      from: string
      offset: Expr
      strategy: PrefetchBoundStrategy
      param_name: {type: string, doc: "One of `Pipeline.parameters`, never an external one; or empty."}

  PrefetchBoundStrategy:
    enum: u8
    values: {Clamp: 0, GuardWithIf: 1, NonFaulting: 2}

  FuseLoopLevel:
    fields:
      fuse_level: LoopLevel
      align_dimension_names: list<string>
      align_strategies: list<LoopAlignStrategy>

  LoopAlignStrategy:
    enum: u8
    values: {AlignStart: 0, AlignEnd: 1, NoAlign: 2, Auto: 3}

  FusedPair:
    fields: {func_1: string, func_2: string, stage_1: i32, stage_2: i32, var_name: string}

  # ---- The parts of `Pipeline.serialization_version` ----

  SerializationVersionMajor: {enum: i32, values: {Value: 18}}
  SerializationVersionMinor: {enum: i32, values: {Value: 0}}
  SerializationVersionPatch: {enum: i32, values: {Value: 1}}
