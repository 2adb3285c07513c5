"""Import a schema's package straight from its rendered text, writing no file."""

import __future__

import importlib
import itertools
import re
import sys
import weakref
from collections.abc import Mapping
from functools import lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from ..._model.schema import Schema
from .package import render_package

_OVERLOAD = re.compile(r"@overload(?=\n *def )")

_serial = itertools.count()
_freed: list[str] = []  # modules whose stand-ins are still in `sys.modules`


def import_package(schema: Schema) -> ModuleType:
    """The package, as a subpackage of a new parent that also holds its imports.

    It is freed once nothing refers to it, or to any of its classes or functions.
    """
    while _freed:  # not as they are freed, when `sys.modules` may be in a loop
        sys.modules.pop(_freed.pop(), None)
    parent = f"_opwire_in_memory_{next(_serial)}"
    sources = {f"{parent}.__init__": ""}
    for each in (*schema.imports, schema):
        for file, text in render_package(each).items():
            module = file.removesuffix(".py").replace("/", ".")
            sources[f"{parent}.{each.package}.{module}"] = text
    importer = _Importer(sources)
    sys.meta_path.insert(0, importer)
    try:
        for each in (*schema.imports, schema):  # no later import would find it
            importlib.import_module(f"{parent}.{each.package}.thawed")
        return sys.modules[f"{parent}.{schema.package}"]
    finally:
        sys.meta_path.remove(importer)
        _hold_weakly(importer.modules)


def _hold_weakly(modules: list[ModuleType]) -> None:
    """Take the modules out of `sys.modules`, where they would stay for ever."""
    for module in modules:
        # A class refers to the globals of its methods, and through these to all.
        vars(module)["_siblings"] = modules
        sys.modules[module.__name__] = _StandIn(module)
        weakref.finalize(module, _freed.append, module.__name__)


class _StandIn(ModuleType):
    """Lets `pickle` and `typing` find a module by its name, for as long as it lives."""

    def __init__(self, module: ModuleType) -> None:
        super().__init__(module.__name__)
        self._module = weakref.ref(module)

    def __getattribute__(self, name: str) -> Any:
        module = super().__getattribute__("_module")()
        return getattr(module, name) if module else super().__getattribute__(name)


class _Importer(MetaPathFinder, Loader):
    def __init__(self, sources: Mapping[str, str]) -> None:
        self.sources = sources
        self.modules: list[ModuleType] = []

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        is_package = f"{fullname}.__init__" in self.sources
        if is_package or fullname in self.sources:
            return ModuleSpec(fullname, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.modules.append(module)
        name = module.__name__
        source = self.sources.get(name) or self.sources[f"{name}.__init__"]
        exec(_compiled(source), vars(module))


@lru_cache(maxsize=32)  # the support modules are the same in every package
def _compiled(source: str) -> CodeType:
    """The code, without what only type checkers need.

    `typing` remembers every overload, and the classes in an annotation that is
    evaluated. Either would keep the package alive.
    """
    source = _OVERLOAD.sub("", source)
    flags = __future__.annotations.compiler_flag
    code: CodeType = compile(source, "<generated>", "exec", flags)
    return code
