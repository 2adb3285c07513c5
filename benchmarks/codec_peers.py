"""A graph in msgspec and in protobuf, each set up as well as we know how."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Union

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal import api_implementation
from timing import Work

import opwire_graph as ir


def fields_of(op: Any) -> dict[str, Any]:
    return {name: getattr(op, name) for name in op.__match_args__}


def ops_of(graph: ir.Graph) -> dict[type[Any], dict[str, Any]]:
    """The classes of op that occur, each with the fields of one instance."""
    return {type(node.op): fields_of(node.op) for node in graph.nodes}


def hint_of(node: ir.Node) -> int | None:
    return node.backend_hint.value if node.backend_hint else None


def in_msgspec(graph: ir.Graph) -> tuple[Work, Work]:
    """Decoding and encoding, with tagged, array-like structs that are not collected."""

    def struct(name: str, fields: dict[str, Any], **options: Any) -> Any:
        pairs = [*fields.items()]
        return msgspec.defstruct(name, pairs, array_like=True, gc=False, **options)

    def annotation(value: object) -> Any:
        return tuple[int, ...] if isinstance(value, tuple) else type(value)

    ops = {
        cls: struct(
            cls.__name__, {k: annotation(v) for k, v in op.items()}, tag=cls.TAG
        )
        for cls, op in ops_of(graph).items()
    }
    names, op = tuple[str, ...], Union[*ops.values()]
    fields = {
        "id": int,
        "op": op,
        "inputs": names,
        "outputs": names,
        "hint": int | None,
    }
    node = struct("Node", fields)
    root = struct("Graph", {"nodes": list[node]})
    nodes = [
        node(n.id, ops[type(n.op)](**fields_of(n.op)), n.inputs, n.outputs, hint_of(n))
        for n in graph.nodes
    ]
    encode = msgspec.msgpack.Encoder().encode
    decode = msgspec.msgpack.Decoder(root).decode
    data = encode(value := root(nodes))
    assert decode(data) == value
    return lambda: decode(data), lambda: encode(value)


def protobuf_class(graph: ir.Graph) -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    kinds = {int: field.TYPE_UINT32, float: field.TYPE_FLOAT, bool: field.TYPE_BOOL}
    many = {"label": field.LABEL_REPEATED}
    kind_of = {tuple: {"type": field.TYPE_SINT64, **many}}
    kind_of |= {python: {"type": kind} for python, kind in kinds.items()}

    file = descriptor_pb2.FileDescriptorProto(name="graph.proto", syntax="proto3")
    node = file.message_type.add(name="Node", oneof_decl=[{"name": "op"}])
    node.field.add(name="id", number=1, type=field.TYPE_UINT32)
    node.field.add(name="inputs", number=2, type=field.TYPE_STRING, **many)
    node.field.add(name="outputs", number=3, type=field.TYPE_STRING, **many)
    node.field.add(name="hint", number=4, type=field.TYPE_UINT32)
    for number, (cls, op) in enumerate(ops_of(graph).items(), 5):
        message = file.message_type.add(name=cls.__name__)
        for index, (name, value) in enumerate(op.items(), 1):
            message.field.add(name=name, number=index, **kind_of[type(value)])
        name = cls.__name__
        node.field.add(name=name, number=number, type_name=f".{name}", oneof_index=0)
    root = file.message_type.add(name="Graph")
    root.field.add(name="nodes", number=1, type_name=".Node", **many)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Graph"))


def in_protobuf(graph: ir.Graph) -> tuple[dict[str, Work], dict[str, Work]]:
    """The ways to decode, and to encode. The first reach every field from Python."""
    assert api_implementation.Type() == "upb"
    root = protobuf_class(graph)
    arguments = [
        {"id": n.id, "inputs": n.inputs, "outputs": n.outputs, "hint": hint_of(n)}
        | {type(n.op).__name__: fields_of(n.op)}
        for n in graph.nodes
    ]

    def toucher(op: dict[str, Any]) -> Callable[[Any], object]:
        if any(isinstance(value, tuple) for value in op.values()):
            [name] = op
            return lambda message: getattr(message, name)[:]
        return attrgetter(*op)

    touchers = {cls.__name__: toucher(op) for cls, op in ops_of(graph).items() if op}

    def touch() -> None:
        for node in root.FromString(data).nodes:
            _ = node.id, node.inputs[:], node.outputs[:], node.hint
            if (name := node.WhichOneof("op")) in touchers:
                touchers[name](getattr(node, name))

    def build() -> object:
        message = root()
        add = message.nodes.add
        for node in graph.nodes:
            built = add(id=node.id, inputs=node.inputs, outputs=node.outputs)
            if node.backend_hint:
                built.hint = node.backend_hint.value
            op = getattr(built, type(node.op).__name__)
            op.SetInParent()
            for name in node.op.__match_args__:
                if type(value := getattr(node.op, name)) is tuple:
                    getattr(op, name).extend(value)
                else:
                    setattr(op, name, value)
        return message.SerializeToString()

    def convert() -> object:
        return root(nodes=arguments).SerializeToString()

    data = build()
    assert data == convert()
    return (
        {"protobuf": touch, "protobuf, parsing alone": lambda: root.FromString(data)},
        {"protobuf": build, "protobuf, from ready dicts": convert},
    )
