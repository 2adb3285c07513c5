"""Changes to the meaning of Rust or C++ code, which leave the bytes as they are."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import fields, replace

from ..._base.problems import Location
from ..._model.bindings import Binding, binding
from ..._model.matching import successors
from ..._model.schema import Declared, Enum, Field, Record, Schema, Union, classes_of
from ..._targets.compiled.language import Language
from ..._targets.compiled.names import package_name, spelled
from ..._targets.cpp import spelling as cpp
from ..._targets.rust import spelling as rust
from ..._wires import wire_of
from ..changes import Change, Site

_LANGUAGES: tuple[Language, ...] = rust, cpp


def binding_changes(
    old: Schema, new: Schema, found: Iterable[Change]
) -> Iterator[Change]:
    """Changes to the Rust and C++ bindings. `found` has the edit's other changes."""
    for language in _LANGUAGES:
        site = Site("package", new.package_at, ())
        yield from _changes(old, new, language, site)
        for site, before, after in _pairs(_types(old), _types(new), ""):
            yield from _changes(before, after, language, site)
    yield from _zeros_replaced(old, new)
    yield from _fields_displaced(old, new, {c.at for c in found if not c.severity})


def _changes(
    old: Schema | Declared, new: Schema | Declared, language: Language, site: Site
) -> Iterator[Change]:
    was, now = (binding(each.bindings, language.KEY) for each in (old, new))
    if was.name != now.name:
        before, after = (
            (
                package_name(each, language)
                if isinstance(each, Schema)
                else spelled(each, language)
            )
            for each in (old, new)
        )
        if before != after:
            what = f"is {after} in {language.TITLE}, and was {before}"
            yield site.change("spelling-changed", what)
    was = replace(was, name=now.name, at=now.at)
    for key in (each.name for each in fields(Binding)):
        if getattr(was, key) != getattr(now, key):
            what = f"has another `{key}` in {language.TITLE}"
            yield site.change("binding-changed", what)


def _zeros_replaced(old: Schema, new: Schema) -> Iterator[Change]:
    """C++, and Rust's derived `Default`, start a field without a default as zero."""
    is_cpp = any(each.language == cpp.KEY for each in old.bindings)
    for site, before, after in _pairs(_types(old), _types(new), ""):
        if not isinstance(before, Record) or not isinstance(after, Record):
            continue
        derives = (binding(each.bindings, rust.KEY).derive for each in (old, before))
        if is_cpp or any(d.endswith("Default") for each in derives for d in each):
            for at, was, now in _pairs(_parts(before), _parts(after), f"{site.path}."):
                assert isinstance(was, Field) and isinstance(now, Field)
                if now.default and not was.default:
                    what = "starts as its new default in compiled code, and not as zero"
                    yield at.change("binding-changed", what)


def _fields_displaced(
    old: Schema, new: Schema, safe: Container[Location]
) -> Iterator[Change]:
    """A new field that stands before an old one would take its positional argument.

    C++ guards against that by itself where the new field has the later `since`.
    """
    for site, before, after in _pairs(_types(old), _types(new), ""):
        if not isinstance(before, Record) or not isinstance(after, Record):
            continue
        kept = {each.name for each in successors(before.fields, after.fields).values()}
        for index, field in enumerate(after.fields):
            later = [each for each in after.fields[index:] if each.name in kept]
            if field.name in kept or not later or field.at not in safe:
                continue
            is_guarded = cpp.is_newer(field, after.fields[index:])
            if not is_guarded and wire_of(new).program(new):
                what = f"takes {field.name} in the position of {later[0].name}"
                yield site.change("fields-reordered", what)


def _pairs(
    olds: Mapping[str, Declared], news: Mapping[str, Declared], owner: str
) -> Iterator[tuple[Site, Declared, Declared]]:
    """Each declaration that both schemas have, at any depth."""
    for name, after in successors(olds.values(), news.values()).items():
        path, before = owner + after.name, olds[name]
        yield Site(path, after.at, ()), before, after
        yield from _pairs(_parts(before), _parts(after), f"{path}.")


def _types(schema: Schema) -> dict[str, Declared]:
    return {**schema.types, **schema.aliases}


def _parts(declared: Declared) -> dict[str, Declared]:
    if isinstance(declared, Union):
        return {each.name: each for each in classes_of(declared)}
    if isinstance(declared, Enum):
        return {each.name: each for each in declared.members}
    if isinstance(declared, Record):
        return {each.name: each for each in declared.fields}
    return {}
