# The indices in LiteRT's schema.fbs. Put this beside that file, as schema.refs.yaml.
Operator.opcode_index: Model.operator_codes

Operator.inputs: &tensor-or-none {to: SubGraph.tensors, none: -1}
Operator.outputs: *tensor-or-none
Operator.intermediates: *tensor-or-none
SubGraph.inputs: SubGraph.tensors
SubGraph.outputs: SubGraph.tensors
BlockwiseQuantization.scales: SubGraph.tensors
BlockwiseQuantization.zero_points: *tensor-or-none
TensorMap.tensor_index: {to: SubGraph.tensors, via: SignatureDef.subgraph_index}

Tensor.buffer: {to: Model.buffers, keep: 1}  # the first is always empty
Metadata.buffer: Model.buffers
Model.metadata_buffer: Model.buffers
ExternalBuffer.group: Model.external_buffer_groups

# A host may run any subgraph by its number, so none is pruned.
SignatureDef.subgraph_index: {to: Model.subgraphs, keep: all}
CallOptions.subgraph: Model.subgraphs
CallOnceOptions.init_subgraph_index: Model.subgraphs
IfOptions.then_subgraph_index: Model.subgraphs
IfOptions.else_subgraph_index: Model.subgraphs
WhileOptions.cond_subgraph_index: Model.subgraphs
WhileOptions.body_subgraph_index: Model.subgraphs
StableHLOCompositeOptions.decomposition_subgraph_index: Model.subgraphs
StablehloCaseOptions.branch_subgraph_indices: Model.subgraphs
StablehloCustomCallOptions.called_computations: Model.subgraphs
StablehloReduceOptions.body_subgraph_index: Model.subgraphs
StablehloReduceWindowOptions.body_subgraph_index: Model.subgraphs
StablehloScatterOptions.update_computation_subgraph_index: Model.subgraphs
StablehloSortOptions.comparator_subgraph_index: Model.subgraphs
StablehloWhileOptions.cond_subgraph_index: Model.subgraphs
StablehloWhileOptions.body_subgraph_index: Model.subgraphs
