"""Turn a schema file into a checked model, or into all of its problems at once."""

import keyword
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from _opwire_common.text import is_binary

from .._base.limits import SCHEMA_BYTES, SCHEMA_FILES, TYPES, check_size
from .._base.problems import SourceError, UserError, suggest
from .._base.text import decode_text, read_bytes
from .._model.bindings import LANGUAGES
from .._model.containment import Containment
from .._model.references import Reference
from .._model.schema import Declaration, Loading, Schema
from .._model.types import PRIMITIVES, U8
from .._wires import DEFAULT_WIRE, WIRES
from .bindings import check_bindings, read_bindings
from .checks import check
from .constants import with_constants
from .declarations import Declarations
from .defaults import with_defaults
from .dependencies import with_dependencies
from .fbs import FBS, fbs_tree
from .head import read_magic, read_roots, read_version
from .hiding import with_hidden_fields
from .reading import Reading
from .reference_checks import with_references
from .references import SUFFIX, read_references, with_references_beside
from .tree import Items, Node, Pairs, Scalar, parse_tree
from .type_reader import TypeReader
from .words import with_words

Read: TypeAlias = Callable[[Path], bytes]
_PLAINLY = Loading()


def load_schema(path: Path, read: Read = read_bytes, how: Loading = _PLAINLY) -> Schema:
    """Load a schema. `read` fetches each file, from the disk or from a git commit."""
    return _Loader(read, how).load(path, read(path), how)


def parse_schema(text: str, file: str) -> Schema:
    return read_schema(parse_tree(text, file))


def read_schema(tree: Node) -> Schema:
    return _Loader(read_bytes).schema(tree)


class _Loader:
    """Reads a schema and those that it imports, each of them once."""

    def __init__(self, read: Read, how: Loading = _PLAINLY) -> None:
        self.read = read
        self.for_imports = Loading(how.include_folders, is_historic=how.is_historic)
        self.loaded: dict[Path, Schema | None] = {}  # None while it is being read

    def load(self, path: Path, content: bytes, how: Loading) -> Schema:
        check_size(len(content), SCHEMA_BYTES, path, "a schema")
        if len(self.loaded) == SCHEMA_FILES:
            limit = f"a schema and its imports may be {SCHEMA_FILES} files"
            raise UserError(f"{path}: {limit}, and this is one more; join some")
        key = path.resolve()
        self.loaded[key] = None
        if path.suffix.lower() == FBS:
            tree, includes = fbs_tree(path, content, self.read, how)
            tree = with_references_beside(tree, [str(path), *includes], self.read)
            schema = self.schema(tree, how, includes)
        else:
            schema = _rooted(self.schema(_tree_of(path, content), how), how.root_type)
        self.loaded[key] = schema
        return schema

    def schema(
        self, tree: Node, how: Loading = _PLAINLY, includes: tuple[str, ...] = ()
    ) -> Schema:
        reading = Reading()
        if not isinstance(tree, Pairs):
            reading.expected(tree, "", "a schema, with 'package', 'root' and 'types'")
            raise SourceError(reading.problems)

        optional = ["wire", "doc", "imports", "magic", "version", "references"]
        optional += [
            "roots",
            "endian",
            "length",
            "overlong",
            "size_prefixed",
            *LANGUAGES,
        ]
        keys = reading.keys(tree, "", ["package", "root", "types"], optional)
        package = _package(reading, keys.get("package"))
        wire = reading.choice(keys.get("wire"), "", "wire", WIRES) or DEFAULT_WIRE
        imports = self.imports(reading, keys.get("imports"), package, wire)
        types: dict[str, Declaration] = {
            name: declaration
            for imported in imports
            for name, declaration in imported.types.items()
        }
        entries = reading.pairs(keys.get("types"), "types", "type")
        declared = dict.fromkeys([*types, *(key.text for key, _ in entries)])
        if len(declared) > TYPES:
            message = f"there are more than {TYPES:,}, which is the limit"
            reading.stop(keys.get("types", tree).at, "types", message)
        aliases = {n: a for each in imports for n, a in each.aliases.items()}
        alias_nodes = {
            key.text: value if word.text == "alias" else node
            for key, node in entries
            for word, value in (node.pairs if isinstance(node, Pairs) else ())
            if word.text in ("alias", "int")
        }
        reader = TypeReader(reading, keys, declared, dict(aliases), alias_nodes)
        declarations = Declarations(reading, reader, WIRES[wire])
        for key, node in entries:
            if reading.name(key, "types") in PRIMITIVES:
                message = "a built-in type has this name; rename it"
                reading.report(key.at, key.text, message)
            if key.text in reader.alias_nodes:
                if alias := declarations.alias(key, node):
                    aliases[key.text] = alias
            elif declaration := declarations.read(key, node):
                types[key.text] = declaration

        root = keys.get("root")
        has_root = not (isinstance(root, Scalar) and root.text == "null" and root.plain)
        has_root |= "null" in declared
        root_type = reader.read(root, "root") if root and has_root else None
        is_prefixed = reading.flag(keys.get("size_prefixed"), "", "'size_prefixed'")
        overlong = reading.flag(keys.get("overlong"), "", "'overlong'")
        schema = Schema(
            file=tree.at.file,
            package=package,
            package_at=keys.get("package", tree).at,
            doc=(reading.text(keys.get("doc"), "doc") or "").strip(),
            wire=wire,
            magic=read_magic(reading, keys.get("magic")),
            version=read_version(reading, keys.get("version"), reader),
            root=root_type or U8,
            root_at=(root or tree).at,
            types=dict(sorted(types.items())),
            imports=imports,
            aliases=dict(sorted(aliases.items())),
            overlong=overlong or any(each.overlong for each in imports),
            conventions=reader.conventions,
            roots=read_roots(reading, keys.get("roots"), types),
            has_root=has_root,
            is_size_prefixed=is_prefixed or how.is_size_prefixed,
            includes=includes,
            loading=how,
            bindings=read_bindings(reading, keys, "", reader.read),
        )
        schema = with_words(WIRES[wire].complete(schema), reading)
        schema = with_constants(schema, reading, declarations.field_reader)
        schema = with_dependencies(schema, declarations)
        schema = with_hidden_fields(schema, declarations.field_reader)
        schema = with_defaults(schema, declarations)
        check(schema, reading, declarations.incomplete)
        check_bindings(schema, reading)
        for finding in WIRES[wire].check(schema):
            reading.report(*finding)
        references = read_references(reading, keys.get("references"))
        if not reading.problems:  # or else a field may be missing for another reason
            schema = with_references(schema, references, reading)
        if reading.problems:
            raise SourceError(reading.problems)
        return schema

    def imports(
        self, reading: Reading, node: Node | None, package: str, wire: str
    ) -> tuple[Schema, ...]:
        """A fault here raises at once, since every imported name would be unknown."""
        before = len(reading.problems)
        found: dict[str, Schema] = {}
        for item in node.items if isinstance(node, Items) else [node] if node else []:
            direct = self.imported(reading, item)
            if direct and direct.wire != wire:
                message = (
                    f"{direct.package} is on the {direct.wire} wire, and this schema "
                    f"on the {wire} one; hold its files in a `bytes` field instead"
                )
                reading.report(item.at, "imports", message)
            for each in (*direct.imports, direct) if direct else ():
                is_taken = found.setdefault(each.package, each) is not each
                if is_taken or each.package == package:
                    message = f"two schemas have the package {each.package}; rename one"
                    reading.report(item.at, "imports", message)
        if len(reading.problems) > before:
            raise SourceError(reading.problems)
        return tuple(found[name] for name in sorted(found))

    def imported(self, reading: Reading, node: Node) -> Schema | None:
        name = reading.text(node, "imports", "the path of a schema")
        if name is None:
            return None
        name = os.fsdecode(name.encode(errors="replace"))  # UTF-8 in any locale
        path = Path(os.path.normpath(Path(node.at.file).parent / name))
        try:
            content = self.read(path)
        except UserError as error:
            reading.report(node.at, "imports", str(error))
            return None
        if path.resolve() not in self.loaded:
            return self.load(path, content, self.for_imports)
        if not (schema := self.loaded[path.resolve()]):
            message = f"{name!r} leads back here; move what both need to a third file"
            reading.report(node.at, "imports", message)
        return schema


def _rooted(schema: Schema, root_type: str | None) -> Schema:
    if root_type in (None, str(schema.root)):
        return schema
    if root_type not in schema.roots:
        hint = suggest(str(root_type), schema.roots, "list it there")
        raise UserError(f"{schema.file}: {root_type} is not among its `roots`{hint}")
    return _with_own_references(schema.rooted_at(root_type))


def _with_own_references(schema: Schema) -> Schema:
    """Drop the references into lists that lie around a further root, outside it."""
    containment = Containment(schema)
    held = {containment.kind(name) for name in containment.routes()}
    kept = [
        each if isinstance(each, Reference) else replace(each, by=(), holds=())
        for each in schema.references
        if not isinstance(each, Reference)
        or all(containment.kind(target.list.record) in held for target in each.to)
    ]
    return replace(schema, references=tuple(kept))


def _tree_of(path: Path, content: bytes) -> Node:
    """Another kind of file gets one message, in place of one for each of its keys."""
    order = "not a schema; check the order of the arguments"
    try:
        tree = parse_tree(decode_text(content, str(path)), str(path))
    except SourceError:
        if is_binary(content):
            raise UserError(f"{path}: is a binary file, {order}") from None
        raise
    if isinstance(tree, Pairs) and tree.pairs:
        keys = {key.text for key, _ in tree.pairs}
        if path.suffix == ".lock" and "package" not in keys:
            raise UserError(f"{path}: is a lock, not a schema; name the YAML beside it")
        if path.name.endswith(SUFFIX) and "package" not in keys:
            raise UserError(
                f"{path}: has references only; name the .fbs file beside it"
            )
        if not keys & {"package", "root", "types"}:
            raise UserError(
                f"{path}: has no 'package', 'root' or 'types', so is {order}"
            )
    return tree


def _package(reading: Reading, node: Node | None) -> str:
    name = reading.name(node, "package") or ""
    if node and (keyword.iskeyword(name) or name in sys.stdlib_module_names):
        message = (
            f"Python has its own {name!r}, so the package could not be imported; "
            f"try {name + '_ir'!r}"
        )
        reading.report(node.at, "package", message)
    return name
