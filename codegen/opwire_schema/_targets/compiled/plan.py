"""Gather what the templates print: each type, with the statements of its codec."""

from dataclasses import dataclass
from typing import Any

from ..._base.problems import UserError
from ..._model.numbers import Fixed, Integer
from ..._model.schema import Alias, Declared, Enum, Union
from ..._model.versions import spell_versions
from ..._wires import wire_of
from ..._wires.steps import Body, Case
from .codecs import Codecs
from .names import check_names, package_name, spelled
from .shapes import Shape, Shapes, Struct, storage_bits
from .statements import Function
from .values import literal


@dataclass(frozen=True, slots=True)
class Coded:
    """A struct, with the functions that read and write it."""

    struct: Struct
    reader: Function
    writer: Function


@dataclass(frozen=True, slots=True)
class Arm:
    """A variant of a union, or a member of an enum."""

    declared: Declared
    name: str
    number: str
    read_if: str  # a test of the version, or nothing
    write_if: str
    takes: int
    coded: Coded | None


@dataclass(frozen=True, slots=True)
class Choice:
    """A union or an enum."""

    declared: Union | Enum
    shape: Shape
    arms: list[Arm]
    fallback: Arm | None
    absent: Arm | None = None
    is_open: bool = False
    size: str = ""  # the codec of its payload's size
    unknown: Struct | None = None
    misfit: str = ""  # a test for a `tag` that only its machine type can hold


@dataclass(frozen=True, slots=True)
class Root:
    shape: Shape
    codec: str


class Plan:
    """The codec covers the imported types too, since the importer has the version."""

    def __init__(self, shapes: Shapes) -> None:
        schema, language = shapes.schema, shapes.language
        if not (program := wire_of(schema).program(schema)):
            raise UserError(
                f"{schema.file}: {language.TITLE} is generated for the packed wire; "
                "run `opwire-schema export`, and give the .fbs file to flatc"
            )
        check_names(schema, language)
        self.schema, self.shapes, self._program = schema, shapes, program
        self._codecs = codecs = Codecs(program, shapes)
        self.package = package_name(schema, language)
        self.magic = program.magic and codecs.constant(program.magic)
        self.version, self.overlong = program.version, program.overlong
        self.version_codec = self.version and codecs.number(self.version.width)
        shape = shapes.of(schema.root, schema, schema.root_at)
        self.root = Root(shape, codecs.of(program.root, shape))
        self.roots = [
            Root(shape := shapes.named(call.name), codecs.of(call, shape))
            for call in program.roots
        ]
        self.records = [
            (shapes.named(name), self._coded(shapes.struct(name), body))
            for name, body in program.records.items()
        ]
        self.unions = {name: self._union(name) for name in program.unions}
        self.enums = {name: self._enum(name) for name in program.enums}

    def type(self, shape: Shape, scope: str = "") -> str:
        return self.shapes.language.type(shape, scope)

    def value(self, shape: Shape, data: Any, scope: str = "") -> str:
        return literal(self.shapes, shape, data, scope)

    def name(self, declared: Declared) -> str:
        return spelled(declared, self.shapes.language)

    def aliased(self, alias: Alias) -> Shape:
        return self.shapes.of(alias.type, self.schema, alias.at)

    def _coded(self, struct: Struct, body: Body) -> Coded:
        return Coded(
            struct,
            Function(self._program, self.shapes, struct, body, "r"),
            Function(self._program, self.shapes, struct, body, "w"),
        )

    def _arm(self, case: Case, declared: Declared, coded: Coded | None = None) -> Arm:
        return Arm(
            declared,
            self.name(declared),
            self.shapes.language.integer(case.number),
            self._codecs.in_version(case.condition, "r"),
            self._codecs.in_version(case.condition, "w"),
            case.takes,
            coded,
        )

    def _union(self, name: str) -> Choice:
        switch, union = self._program.unions[name], self.schema.types[name]
        assert isinstance(union, Union)
        structs = {each.record.name: each for each in self.shapes.structs[name]}
        arms = {}
        for case in switch.cases:
            assert case.body
            coded = self._coded(structs[case.name], case.body)
            arms[case.name] = self._arm(case, coded.struct.record, coded)
        return Choice(
            union,
            self.shapes.named(name),
            [*arms.values()],
            arms[switch.fallback.name] if switch.fallback else None,
            size=self._codecs.number(switch.size) if switch.size else "",
            unknown=structs.get(switch.unknown or ""),
            misfit=self._misfit(switch.tag) if switch.unknown else "",
        )

    def _misfit(self, tag: Integer) -> str:
        bounds, spelled = tag.bounds, self.shapes.language.integer
        widest = Integer(
            bits := storage_bits(tag), tag.is_signed, Fixed(bits // 8)
        ).bounds
        tests = [
            f"tag < {spelled(bounds[0])}" * (bounds[0] > widest[0]),
            f"tag > {spelled(bounds[-1])}" * (bounds[-1] < widest[-1]),
            f"tag % {bounds.step} != 0" * (bounds.step > 1),
        ]
        return " || ".join(filter(None, tests))

    def _enum(self, name: str) -> Choice:
        members, enum = self._program.enums[name], self.schema.types[name]
        assert isinstance(enum, Enum)
        declared = {each.name: each for each in enum.members}
        arms = {c.name: self._arm(c, declared[c.name]) for c in members.cases}
        return Choice(
            enum,
            self.shapes.named(name),
            [*arms.values()],
            arms[members.fallback.name] if members.fallback else None,
            arms[members.absent.name] if members.absent else None,
            members.is_open,
        )


def notes(declared: Declared) -> list[str]:
    """The paragraphs of a declaration's doc comment."""
    found = declared.doc.split("\n\n")
    if declared.is_versioned:
        found.append(f"Stored in {spell_versions(declared)}.")
    return [*filter(None, found)]
