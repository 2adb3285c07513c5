"""Drop a method from a JVM class, and the constants that only it used.

    python examples/edit_class.py IN.class OUT.class METHOD

examples/formats/jvm.yaml says which numbers are places in the constant pool, also
inside attributes. A class with an attribute that it does not list is refused.
"""

import sys
from pathlib import Path
from typing import Any

import opwire_schema

jvm = opwire_schema.load(Path(__file__).parent / "formats" / "jvm.yaml")


def drop_method(file: Any, name: bytes) -> list[Any]:
    """Drop every overload, and return the constants that went with them."""
    kept = [method for method in file.methods if method.name.value != name]
    if len(kept) == len(file.methods):
        raise ValueError(f"it has no method {name.decode()}")
    file.methods = kept
    dropped: list[Any] = jvm.prune(file)
    for call in jvm.walk(file, (jvm.Methodref, jvm.InterfaceMethodref)):
        if call.owner is file.this_class and call.name_and_type.name.value == name:
            raise ValueError(f"it still uses {name.decode()}")
    return dropped


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    source, target = map(Path, sys.argv[1:3])
    try:
        file = jvm.thaw(jvm.deserialize(source.read_bytes()))
        dropped = drop_method(file, sys.argv[3].encode())
        target.write_bytes(jvm.serialize(jvm.freeze(file)))
    except (OSError, ValueError) as error:
        sys.exit(f"{source}: {error}")
    print(f"wrote {target}, with {len(dropped)} constants fewer")


if __name__ == "__main__":
    main()
