"""Count the ops of a TFLite model, and rename its tensors or describe it.

    python examples/edit_tflite.py schema.fbs model.tflite -o edited.tflite \\
        --rename input=image --description "Finds faces."

schema.fbs is LiteRT's. The model is mapped, so its weights are never read into objects.
"""

import argparse
import mmap
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import opwire_schema


def edited(model: Any, names: dict[str, str], description: str | None) -> Any:
    known = {t.name for graph in model.subgraphs for t in graph.tensors}
    for name in names.keys() - known:
        sys.exit(f"the model has no tensor {name!r}")
    graphs = [
        replace(
            graph,
            tensors=[replace(t, name=names.get(t.name, t.name)) for t in graph.tensors],
        )
        for graph in model.subgraphs
    ]
    return replace(
        model, subgraphs=graphs, description=description or model.description
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("schema", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--rename", metavar="OLD=NEW", action="append", default=[])
    parser.add_argument("--description")
    given = parser.parse_args()
    if given.output.exists():
        parser.error(f"{given.output} exists; name a new file")
    if not all("=" in each for each in given.rename):
        parser.error("--rename takes OLD=NEW")
    try:
        tflite = opwire_schema.load(given.schema)
        with given.model.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        model = tflite.deserialize(data, copy=False)
    except (opwire_schema.SchemaError, OSError, ValueError) as error:
        sys.exit(str(error))

    codes = model.operator_codes
    ops = Counter(
        codes[op.opcode_index] for g in model.subgraphs for op in g.operators or ()
    )
    for code, count in ops.most_common():
        # The first 127 ops may have only the older of two fields.
        number = max(code.builtin_code.value, code.deprecated_builtin_code)
        print(f"{count:5} {code.custom_code or tflite.BuiltinOperator(number).name}")

    model = edited(
        model, dict(each.split("=", 1) for each in given.rename), given.description
    )
    try:  # this also moves any weights and labels that follow the model's tables
        given.output.write_bytes(tflite.serialize(model))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    print(f"wrote {given.output}")


if __name__ == "__main__":
    main()
