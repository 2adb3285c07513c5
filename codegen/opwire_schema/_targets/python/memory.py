"""Import a schema's package straight from its rendered text, writing no file."""

import importlib
import itertools
import sys
from collections.abc import Mapping
from functools import lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

from ..._model.schema import Schema
from .package import render_package

_serial = itertools.count()


def import_package(schema: Schema) -> ModuleType:
    """The package, as a subpackage of a new parent that also holds its imports."""
    parent = f"_opwire_in_memory_{next(_serial)}"
    sources = {f"{parent}.__init__": ""}
    for each in (*schema.imports, schema):
        for file, text in render_package(each).items():
            module = file.removesuffix(".py").replace("/", ".")
            sources[f"{parent}.{each.package}.{module}"] = text
    importer = _Importer(sources)
    sys.meta_path.insert(0, importer)
    try:
        return importlib.import_module(f"{parent}.{schema.package}")
    finally:
        sys.meta_path.remove(importer)


class _Importer(MetaPathFinder, Loader):
    def __init__(self, sources: Mapping[str, str]) -> None:
        self.sources = sources

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        is_package = f"{fullname}.__init__" in self.sources
        if is_package or fullname in self.sources:
            return ModuleSpec(fullname, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        source = self.sources.get(name) or self.sources[f"{name}.__init__"]
        exec(_compiled(source), vars(module))


@lru_cache(maxsize=32)  # the support modules are the same in every package
def _compiled(source: str) -> CodeType:
    return compile(source, "<generated>", "exec")
