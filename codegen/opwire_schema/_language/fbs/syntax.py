"""Parse one .fbs file. Nothing recurses, since nothing in the language nests."""

from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn, TypeAlias

from ..._base.problems import suggest
from .tokens import Token, fail, tokens_of
from .vocabulary import FUNCTIONS

Namespace: TypeAlias = tuple[str, ...]
# By name: the name's token, and its value's if it has one.
Attributes: TypeAlias = dict[str, tuple[Token, Token | None]]

_DEFINITIONS = "table", "struct", "enum", "union"
_TEXTS = "include", "native_include", "file_identifier", "file_extension"
_KEYWORDS = *_DEFINITIONS, *_TEXTS, "namespace", "root_type", "attribute", "rpc_service"


class TypeName(NamedTuple):
    name: Token
    is_list: bool = False
    length: Token | None = None  # of an array


class Entry(NamedTuple):
    """A field, an enum's value or a union's member."""

    name: Token
    type: TypeName | None
    value: Token | None  # a default, or a number
    attributes: Attributes
    functions: tuple[Token, ...] = ()  # around the default, outermost first


class Definition(NamedTuple):
    kind: str
    name: Token
    namespace: Namespace
    base: Token | None  # the integer type of an enum
    attributes: Attributes
    entries: list[Entry]

    @property
    def full_name(self) -> str:
        return ".".join((*self.namespace, self.name.text))


class Root(NamedTuple):
    name: Token
    namespace: Namespace


class Service(NamedTuple):
    name: Token
    messages: list[Token]  # the types that its methods take and return
    namespace: Namespace


@dataclass(slots=True)
class File:
    doc: str = ""
    includes: list[Token] = field(default_factory=list)
    attributes: list[Token] = field(default_factory=list)  # that it declares
    statements: list[Definition | Root | Service] = field(default_factory=list)
    namespace: Namespace = ()  # the last one
    root: Root | None = None  # the last one
    identifier: Token | None = None

    @property
    def definitions(self) -> list[Definition]:
        return [each for each in self.statements if isinstance(each, Definition)]


def parse_file(text: str, file: str) -> File:
    """A syntax error raises: nothing past it can be read."""
    return _Parser(text, file).file()


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self.tokens = tokens_of(text, file)
        self.next = next(self.tokens)

    def file(self) -> File:
        file = File()
        while self.next.kind != "end":
            if self.next.kind != "name" or self.next.text not in _KEYWORDS:
                hint = suggest(self.next.text, _KEYWORDS)
                self.expected("a declaration, such as a table or an enum", hint)
            keyword = self.take("name", "")
            if keyword.text in _DEFINITIONS:
                file.statements.append(self.definition(keyword, file.namespace))
            elif keyword.text == "rpc_service":
                file.statements.append(self.service(file.namespace))
            else:
                self.statement(keyword.text, file)
                file.doc = file.doc or keyword.doc
        return file

    def statement(self, keyword: str, file: File) -> None:
        if keyword == "namespace":
            is_global = self.sees(";")
            file.namespace = () if is_global else (*self.dotted().text.split("."),)
        elif keyword == "root_type":
            file.root = Root(self.dotted(), file.namespace)
            file.statements.append(file.root)
        elif keyword == "attribute":
            file.attributes.append(self.word("an attribute's name"))
        else:
            text = self.take("string", f"text in quotes after {keyword}")
            if keyword == "include":
                file.includes.append(text)
            elif keyword == "file_identifier":
                file.identifier = text
        self.mark(";")

    def definition(self, keyword: Token, namespace: Namespace) -> Definition:
        kind = keyword.text
        name = self.take("name", f"a name for the {kind}")._replace(doc=keyword.doc)
        base = None
        if kind == "enum" or (kind == "union" and self.sees(":")):
            self.mark(":", " and the enum's integer type")
            base = self.dotted("an integer type")
        attributes, entries = self.attributes(), []
        self.mark("{")
        while not self.skips("}"):
            if kind in ("table", "struct"):
                entries.append(self.field())
            else:
                entries.append(self.case(kind))
                if not self.sees("}"):
                    self.mark(",", " or '}'")
        return Definition(kind, name, namespace, base, attributes, entries)

    def field(self) -> Entry:
        name = self.take("name", "a field's name, or '}'")
        self.mark(":", f" and the type of {name.text}")
        if is_list := self.skips("["):
            if self.sees("["):
                fail(self.next.at, "vectors do not nest; put the inner one in a table")
            item = self.dotted()
            length = self.take("number", "a length") if self.skips(":") else None
            type_ = TypeName(item, is_list, length)
            self.mark("]")
        else:
            type_ = TypeName(self.dotted())
        default, functions = self.default() if self.skips("=") else (None, ())
        entry = Entry(name, type_, default, self.attributes(), functions)
        self.mark(";", f" after the field {name.text}")
        return entry

    def default(self) -> tuple[Token, tuple[Token, ...]]:
        """The value, and the functions that it is wrapped in."""
        functions = []
        while self.opens_call(value := self.value()):
            functions.append(value)
        for function in functions:
            self.mark(")", f" after the argument of {function.text}")
        return value, tuple(functions)

    def value(self) -> Token:
        start = self.next
        if self.skips("["):
            self.mark("]", ", since only the empty vector can be a default")
            return start._replace(text="[]")
        return self.dotted() if start.kind == "name" else self.word("a default")

    def opens_call(self, name: Token) -> bool:
        """Whether a call starts here. A parenthesis after a space opens attributes."""
        end = name.at.line, name.at.column + len(name.text)
        is_adjacent = (self.next.at.line, self.next.at.column) == end
        return name.text in FUNCTIONS and is_adjacent and self.skips("(")

    def case(self, kind: str) -> Entry:
        name, type_ = self.dotted(), None
        if kind == "union":
            type_ = TypeName(self.dotted() if self.skips(":") else name)
        value = self.take("number", "a whole number") if self.skips("=") else None
        return Entry(name, type_, value, self.attributes())

    def service(self, namespace: Namespace) -> Service:
        name, messages = self.take("name", "a name for the service"), []
        self.attributes()
        self.mark("{")
        while not self.skips("}"):
            self.take("name", "a method's name, or '}'")
            self.mark("(")
            messages.append(self.dotted())
            self.mark(")")
            self.mark(":")
            messages.append(self.dotted())
            self.attributes()
            self.mark(";")
        return Service(name, messages, namespace)

    def attributes(self) -> Attributes:
        found: Attributes = {}
        if self.skips("("):
            while not found or self.skips(","):
                name = self.word("an attribute")
                value = self.word("a value") if self.skips(":") else None
                found.setdefault(name.text, (name, value))  # of two, the first counts
            self.mark(")", " or ','")
        return found

    def dotted(self, wanted: str = "a name") -> Token:
        first = self.take("name", wanted)
        parts = [first.text]
        while self.skips("."):
            parts.append(self.take("name", "a name").text)
        return first._replace(text=".".join(parts))

    def word(self, wanted: str) -> Token:
        is_word = self.next.kind in ("name", "number", "string")
        return self.take(self.next.kind if is_word else "name", wanted)

    def take(self, kind: str, wanted: str) -> Token:
        if self.next.kind != kind:
            self.expected(wanted)
        token, self.next = self.next, next(self.tokens)
        return token

    def sees(self, mark: str) -> bool:
        return self.next[:2] == ("mark", mark)

    def skips(self, mark: str) -> bool:
        return self.sees(mark) and bool(self.take("mark", ""))

    def mark(self, mark: str, more: str = "") -> None:
        if not self.skips(mark):
            self.expected(f"{mark!r}{more}")

    def expected(self, wanted: str, hint: str = "") -> NoReturn:
        fail(self.next.at, f"expected {wanted}, found {self.next}{hint}")
