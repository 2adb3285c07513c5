"""Cut the support modules down to what a package's generated code can reach.

A top-level name is reached through imports, and a method by any attribute of its name.
A statement, a branch or a parameter under the comment `# only with: size= unknown=` is
kept where the generated code contains one of those words. Never mark what a package
that imports this one may call, such as a union's `tag`.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache

from .formatting import WIDTH

_Definition = ast.FunctionDef | ast.ClassDef
_Import = ast.Import | ast.ImportFrom

_MARK = "# only with:"
_MARKED = re.compile(
    rf"(?P<indent> *){_MARK}(?P<words>.*)\n"
    r"(?P<code>\1(?P<if>if )?.*\n(?:\1[ )\]].*\n)*)"
    r"(?(if)(?:\1el(?P<elif>if )|\1else:\n(?P<else>(?:\1 .*\n)+))?)"
)


def pruned(
    support: Mapping[str, str], generated: Collection[str], keeps_methods: bool
) -> dict[str, str]:
    """The text of each `support` module that is needed, by its name."""
    uses = None if keeps_methods else "".join(generated)
    support = {name: _specialized(text, uses) for name, text in support.items()}
    reach = _Reach(
        {name: _parsed(text) for name, text in support.items()}, keeps_methods
    )
    for number, text in enumerate(generated):
        reach.add_root(f"({number})", ast.parse(text))
    return {
        name: "".join(_lines(text.splitlines(True), _parsed(text).body, 0, reach.kept))
        for name, text in support.items()
        if name in reach.modules
    }


def _specialized(text: str, uses: str | None) -> str:
    """Remove the marks, and the code that is marked for words which `uses` lacks."""
    while (at := text.rfind(_MARK)) >= 0:  # inner ones first
        match = _MARKED.match(text, text.rfind("\n", 0, at) + 1)
        assert match
        if uses is None or any(word in uses for word in match["words"].split()):
            kept = text[match.start("code") : match.end()]
        elif match["elif"]:
            kept = f"{match['indent']}if "
        else:
            kept = re.sub(r"(?m)^    ", "", match["else"] or "")
        text = text[: match.start()] + kept + text[match.end() :]
    return text


@lru_cache(maxsize=128)
def _parsed(text: str) -> ast.Module:
    return ast.parse(text)


class _Reach:
    def __init__(self, support: Mapping[str, ast.Module], keeps_methods: bool) -> None:
        self.kept: set[ast.AST] = set()  # statements, and the names in imports
        self.modules: set[str] = set()
        self._support, self._keeps_methods = support, keeps_methods
        self._defined: dict[tuple[str, str], list[ast.AST]] = defaultdict(list)
        # Where each import from a support module leads: to a name, or to the module.
        self._sources: dict[ast.AST, tuple[str, str | None]] = {}
        self._attributes: set[str] = set()
        self._used: set[tuple[str, str, str | None]] = set()
        self._methods: dict[str, list[tuple[str, ast.AST]]] = defaultdict(list)
        self._pending: list[tuple[str, ast.AST]] = []
        self._open("__init__")

    def add_root(self, module: str, tree: ast.Module) -> None:
        self._index(module, tree, "_support")
        self._pending += ((module, each) for each in tree.body)
        while self._pending:
            self._visit(*self._pending.pop())

    def _open(self, module: str) -> None:
        if module not in self.modules:
            self.modules.add(module)
            self._index(module, tree := self._support[module], "")
            self._keep(module, (each for each in tree.body if not [*_names(each)]))

    def _index(self, module: str, tree: ast.Module, package: str) -> None:
        for statement in tree.body:
            for name, node in _names(statement):
                self._defined[module, name].append(node)
            if isinstance(statement, ast.ImportFrom) and statement.level == 1:
                source = statement.module or ""
                if source.startswith(package):
                    inner = source.removeprefix(package).lstrip(".")
                    for alias in statement.names:
                        self._sources[alias] = (
                            (inner, alias.name) if inner else (alias.name, None)
                        )

    def _keep(self, module: str, nodes: Iterable[ast.AST]) -> None:
        new = [node for node in nodes if node not in self.kept]
        self.kept.update(new)
        self._pending += ((module, node) for node in new)

    def _use(self, module: str, name: str, attribute: str | None = None) -> None:
        """A module that is named without an `attribute` is kept whole."""
        if (module, name, attribute) in self._used:
            return
        self._used.add((module, name, attribute))
        self._keep(module, nodes := self._defined.get((module, name), []))
        for source, held in (self._sources[n] for n in nodes if n in self._sources):
            self._open(source)
            every = (
                [n for m, n in self._defined if m == source] if not attribute else []
            )
            for each in [] if held else every or [attribute or ""]:
                self._use(source, each)

    def _visit(self, module: str, node: ast.AST) -> None:
        inner: Iterable[ast.AST] = ast.iter_child_nodes(node)
        match node:
            case ast.Name(name):
                self._use(module, name)
                return
            case ast.Constant(value):
                if isinstance(value, str) and value.istitle():  # a forward reference
                    self._use(module, value)
                return
            case ast.alias() if node in self._sources:
                source, held = self._sources[node]
                self._open(source)
                self._use(source, held or "")
            case ast.Attribute(owner, name):
                self._attributes.add(name)
                for home, method in self._methods.pop(name, ()):
                    self._keep(home, [method])
                if isinstance(owner, ast.Name):
                    self._use(module, owner.id, name)
                    return
            case ast.ClassDef(body=body):
                inner = [*node.bases, *node.decorator_list]
                assigned = (each.value for each in body if isinstance(each, ast.Assign))
                self._attributes |= {v.id for v in assigned if isinstance(v, ast.Name)}
                for each in body:
                    if isinstance(each, ast.FunctionDef) and not self._is_used(
                        each.name
                    ):
                        self._methods[each.name].append((module, each))
                    else:
                        self._keep(module, [each])
        self._pending += ((module, each) for each in inner)

    def _is_used(self, method: str) -> bool:
        is_hook = method.startswith("_") and method.endswith("_")
        return self._keeps_methods or is_hook or method in self._attributes


def _names(statement: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    """The names that a top-level statement defines, each with the node to keep."""
    if isinstance(statement, _Import):
        yield from ((alias.asname or alias.name, alias) for alias in statement.names)
    elif isinstance(statement, _Definition):
        yield statement.name, statement
    elif isinstance(statement, ast.If):
        for inner in statement.body + statement.orelse:
            yield from ((name, statement) for name, _ in _names(inner))
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = (
            statement.targets
            if isinstance(statement, ast.Assign)
            else [statement.target]
        )
        nodes = (node for target in targets for node in ast.walk(target))
        yield from (
            (node.id, statement) for node in nodes if isinstance(node, ast.Name)
        )


def _lines(
    lines: list[str], body: list[ast.stmt], start: int, kept: set[ast.AST]
) -> Iterator[str]:
    """What is kept of a block that starts at a line, spaced as black would."""
    gap, previous = 0, None
    for statement in body:
        end = statement.end_lineno or start
        first = next(at for at in range(start, end) if lines[at].strip())
        gap, text, start = max(gap, first - start), lines[first:end], end
        if isinstance(statement, _Import):
            if not (names := [alias for alias in statement.names if alias in kept]):
                continue
            if isinstance(statement, ast.ImportFrom) and names != statement.names:
                text = _import_lines(statement, names)
        elif statement not in kept:
            continue
        elif isinstance(previous, _Import):
            gap = 2 if isinstance(statement, _Definition) else 1
        if isinstance(statement, ast.ClassDef):
            inner = statement.lineno
            rest = [*_lines(lines, statement.body, inner, kept)] or ["    pass\n"]
            text = lines[first:inner] + rest
        yield from ["\n"] * gap * bool(previous) + text
        gap, previous = 0, statement


def _import_lines(statement: ast.ImportFrom, aliases: list[ast.alias]) -> list[str]:
    head = f"from {'.' * statement.level}{statement.module or ''} import"
    names = [ast.unparse(alias) for alias in aliases]
    if len(line := f"{head} {', '.join(names)}") <= WIDTH:
        return [f"{line}\n"]
    return [f"{head} (\n", *(f"    {name},\n" for name in names), ")\n"]
