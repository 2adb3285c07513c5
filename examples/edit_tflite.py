"""Remove ops from a TFLite model, cut it at a tensor, and drop what is then unused.

    python examples/edit_tflite.py schema.fbs model.tflite -o edited.tflite \\
        --remove activation_3 --cut conv2d_5 --rename input=image

schema.fbs is LiteRT's, and examples/formats/tflite.refs.yaml has its references.
The model is mapped, so its weights are never read into objects. Its metadata stays
as it is, also where it describes the outputs.
"""

import argparse
import mmap
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import opwire_schema

REFERENCES = Path(__file__).parent / "formats" / "tflite.refs.yaml"


def remove_op(ir: Any, model: Any, result: Any) -> None:
    """Remove the op that computes `result`. Its readers get the op's first input."""
    graph = model.subgraphs[0]
    op = next((op for op in graph.operators if op.outputs == [result]), None)
    if not op or (op.inputs[0].shape, op.inputs[0].type) != (result.shape, result.type):
        raise ValueError(
            f"{result.name} is not an op's one result, shaped as its input"
        )
    graph.operators.remove(op)
    ir.redirect(model, result, op.inputs[0])


def cut(ir: Any, model: Any, output: Any) -> None:
    """Make `output` the only one, and keep the ops that it needs."""
    graph, needed, kept = model.subgraphs[0], {output}, []
    for op in reversed(graph.operators):
        if needed.intersection(op.outputs):
            needed.update(filter(None, op.inputs))
            kept.append(op)
    graph.operators, graph.outputs = kept[::-1], [output]
    for signature in model.signature_defs or ():
        if signature.subgraph_index is graph:
            signature.outputs = [ir.TensorMap(output.name, output)]


def load_schema(file: Path) -> Any:
    """References are found beside a .fbs file, so put a copy of each in one folder."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(REFERENCES, folder)
        return opwire_schema.load(shutil.copy(file, Path(folder, "tflite.fbs")))


def edit(given: argparse.Namespace) -> None:
    ir = load_schema(given.schema)
    with given.model.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    model = ir.thaw(ir.deserialize(data, copy=False))
    tensors = {tensor.name: tensor for tensor in model.subgraphs[0].tensors}
    names = dict(each.split("=", 1) for each in given.rename)
    for name in {*given.remove, *names, given.cut} - {*tensors, None}:
        raise ValueError(f"the model has no tensor {name!r}")

    for name in given.remove:
        remove_op(ir, model, tensors[name])
    if given.cut:
        cut(ir, model, tensors[given.cut])
    for old, new in names.items():
        tensors[old].name = new
    model.description = given.description or model.description
    dropped = ir.prune(model)
    # This also moves any weights and labels that follow the model's tables.
    given.output.write_bytes(ir.serialize(ir.freeze(model)))
    print(f"wrote {given.output}; unused entries dropped: {len(dropped)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("schema", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--remove", metavar="RESULT", action="append", default=[])
    parser.add_argument("--cut", metavar="TENSOR")
    parser.add_argument("--rename", metavar="OLD=NEW", action="append", default=[])
    parser.add_argument("--description")
    given = parser.parse_args()
    if given.output.exists():
        parser.error(f"{given.output} exists; name a new file")
    if not all("=" in each for each in given.rename):
        parser.error("--rename takes OLD=NEW")
    try:
        edit(given)
    except (opwire_schema.SchemaError, OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
