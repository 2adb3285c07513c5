"""Make each exported function of a WebAssembly module call the host on entry.

    python examples/edit_wasm.py IN.wasm OUT.wasm

It imports trace.enter(i32), which is given the position of the export. Imports are
numbered first, so this renumbers every function: see examples/formats/wasm.yaml.
It refuses a module with sections that hold byte offsets, which the edit would shift.
"""

import sys
from pathlib import Path
from typing import Any

import opwire_schema

wasm = opwire_schema.load(Path(__file__).parent / "formats" / "wasm.yaml")

# How the names start of the custom sections that refer to code by its offset.
HOLD_OFFSETS = (
    "reloc.",
    "linking",
    ".debug_",
    "external_debug_info",
    "sourceMappingURL",
    "metadata.code.",
)


def trace(module: Any) -> None:
    signature = wasm.FunctionType([wasm.ValueType.I32], [])
    enter = wasm.Import("trace", "enter", wasm.ImportedFunction(signature))
    types = next(wasm.walk(module, wasm.TypeSection))
    types.types.append(signature)
    if not (imports := next(wasm.walk(module, wasm.ImportSection), None)):
        imports = wasm.thaw(wasm.ImportSection([]))
        module.sections.insert(module.sections.index(types) + 1, imports)
    imports.imports.append(enter)
    for number, export in enumerate(wasm.walk(module, wasm.Export)):
        match export.what:
            case wasm.ExportedFunction(wasm.Function(body=body)):
                body[:0] = wasm.I32Const(number), wasm.Call(enter)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    source, target = map(Path, sys.argv[1:])
    try:
        module = wasm.thaw(wasm.deserialize(source.read_bytes()))
        for section in wasm.walk(module, wasm.CustomSection):
            if section.name.startswith(HOLD_OFFSETS):
                sys.exit(
                    f"{source}: the edit would move the code that the section "
                    f"{section.name!r} refers to; link the module, and strip its debug "
                    "information"
                )
        if not any(wasm.walk(module, wasm.Function)):
            sys.exit(f"{source}: it defines no function")
        trace(module)
        target.write_bytes(wasm.serialize(wasm.freeze(module)))
    except (OSError, ValueError) as error:
        sys.exit(f"{source}: {error}")
    print(f"wrote {target}, which imports trace.enter")


if __name__ == "__main__":
    main()
