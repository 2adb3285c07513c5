"""Edit a WebAssembly module through the classes of examples/formats/wasm.yaml.

    python examples/edit_wasm.py IN.wasm OUT.wasm OLD_TEXT NEW_TEXT

It replaces a text in the module's data, and exports a new function, `answer`.
It refuses a module with sections that hold byte offsets, which the edit would shift.
"""

import sys
from dataclasses import replace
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


def edited(module: Any, old: bytes, new: bytes) -> Any:
    found = {type(section): section for section in module.sections}
    imports = found.get(wasm.ImportSection, wasm.ImportSection([])).imports
    # Imported functions are numbered first.
    function = sum(isinstance(each.what, wasm.ImportedFunction) for each in imports)
    function += len(found[wasm.FunctionSection].types)
    i32 = wasm.ValueType.I32
    body = [wasm.LocalGet(0), wasm.I32Const(38), wasm.I32Add()]

    def changed(section: Any) -> Any:
        match section:
            case wasm.TypeSection(types):
                return wasm.TypeSection([*types, wasm.FunctionType([i32], [i32])])
            case wasm.FunctionSection(types):
                return wasm.FunctionSection(
                    [*types, len(found[wasm.TypeSection].types)]
                )
            case wasm.CodeSection(functions):
                return wasm.CodeSection([*functions, wasm.Function([], body)])
            case wasm.ExportSection(exports):
                export = wasm.Export("answer", wasm.ExportKind.Function, function)
                return wasm.ExportSection([*exports, export])
            case wasm.DataSection(segments):
                return wasm.DataSection(
                    replace(s, content=s.content.replace(old, new)) for s in segments
                )
        return section

    return wasm.Module(map(changed, module.sections))


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    source, target = map(Path, sys.argv[1:3])
    old, new = map(str.encode, sys.argv[3:])
    if len(old) != len(new):
        sys.exit("the texts must be equally long, or the data after them would move")
    module = wasm.deserialize(source.read_bytes())
    names = [s.name for s in module.sections if isinstance(s, wasm.CustomSection)]
    if found := [name for name in names if name.startswith(HOLD_OFFSETS)]:
        sys.exit(
            f"{source}: the edit would move the code that the section {found[0]!r} "
            "refers to; link the module, and strip its debug information"
        )
    target.write_bytes(wasm.serialize(edited(module, old, new)))
    print(f"wrote {target}, which exports answer(x) = x + 38")


if __name__ == "__main__":
    main()
