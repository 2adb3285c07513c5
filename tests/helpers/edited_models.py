"""A small format in TFLite's manner, on either wire, for the tests of editing."""

from functools import cache

from helpers.codecs_for_tests import build

SCHEMA = """\
package: net
wire: packed
root: Model
references:
  Op.inputs: {to: Graph.tensors, none: -1}
  Op.outputs: Graph.tensors
  Tensor.buffer: {to: Model.buffers, keep: 1}
  Port.tensor: {to: Graph.tensors, via: Signature.graph}
  Signature.graph: {to: Model.graphs, keep: 1}
types:
  Model:
    fields: {graphs: list<Graph>, buffers: list<Buffer>, signatures: list<Signature>}
  Graph: {fields: {tensors: list<Tensor>, ops: list<Op>}}
  Tensor: {fields: {name: string, shape: list<i32>, buffer: {type: u32, default: 0}}}
  Buffer: {fields: {data: bytes}}
  Op: {fields: {kind: Kind, inputs: list<i32>, outputs: list<i32>}}
  Kind:
    union: u8
    variants:
      Relu: 1
      Conv:
        tag: 2
        fields: {stride: {type: u8, default: 1}, scale: {type: f32, default: 1}}
  Signature: {fields: {ports: list<Port>, graph: u32}}
  Port: {fields: {tensor: u32}}
"""
FLAT_SCHEMA = SCHEMA.replace("wire: packed", "wire: flatbuffers")
WEIGHTS = bytes(range(64))

package = cache(build)


def model(ir):
    """x -> Conv with w -> a -> Relu -> b -> Conv with w -> y."""
    names = "x", "w", "a", "b", "y"
    tensors = [ir.Tensor(name, [4], buffer=at + 1) for at, name in enumerate(names)]
    ops = [
        ir.Op(ir.Conv(), [0, 1, -1], [2]),
        ir.Op(ir.Relu(), [2], [3]),
        ir.Op(ir.Conv(stride=2), [3, 1, -1], [4]),
    ]
    buffers = [ir.Buffer(WEIGHTS if at == 2 else b"") for at in range(6)]
    return ir.Model([ir.Graph(tensors, ops)], buffers, [ir.Signature([ir.Port(4)], 0)])


def without_relu(ir, value):
    thawed = ir.thaw(value)
    relu = thawed.graphs[0].ops.pop(1)
    ir.redirect(thawed, relu.outputs[0], relu.inputs[0])
    ir.prune(thawed)
    return thawed
