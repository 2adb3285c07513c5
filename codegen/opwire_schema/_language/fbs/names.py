"""What the types of .fbs namespaces are called in one package."""

import keyword
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ..._base.problems import suggest
from ..._base.text import portable_name
from ..._model.types import PRIMITIVES
from ..reading import Reading
from .binding import Bindings, look_up
from .syntax import Definition, Namespace
from .tokens import Token
from .vocabulary import TYPES


def package_of(path: Path) -> str:
    stem = re.sub(r"\W", "_", Path(portable_name(str(path))).stem, flags=re.ASCII)
    if keyword.iskeyword(stem) or stem in sys.stdlib_module_names:
        return f"{stem}_fbs"
    return stem if stem.isidentifier() else f"fbs_{stem}"


class Names:
    """A name loses its namespace, unless that alone tells it from another.

    Of two such, the one in the `home` namespace stays short.
    """

    def __init__(
        self,
        reading: Reading,
        definitions: Iterable[Definition],
        bindings: Bindings,
        home: Namespace,
    ) -> None:
        self._reading, self._bindings = reading, bindings
        self.definitions: dict[str, Definition] = {}  # by full name
        for each in definitions:
            first = self.definitions.setdefault(each.full_name, each)
            if first is not each:
                message = f"it is declared already, at {first.name.at}; rename one"
                reading.report(each.name.at, each.name.text, message)
        counts = Counter(each.name.text for each in self.definitions.values())
        self._taken = {*PRIMITIVES, "null"}
        self._called = {
            full: self.take(each.name.text)
            for full, each in self.definitions.items()
            if counts[each.name.text] == 1 or each.namespace == home
        }
        for full in sorted(self.definitions.keys() - self._called.keys()):
            self._called[full] = self.take(full.replace(".", "_"))

    def of(self, definition: Definition) -> str:
        return self._called[definition.full_name]

    def take(self, *choices: str) -> str:
        """The first choice that no other class has, or else the last with a suffix."""
        name = next((each for each in choices if each not in self._taken), choices[-1])
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def lookup(self, name: Token, namespace: Namespace) -> Definition | None:
        """What flatc takes a name for. Where it finds nothing, look further down."""
        found = self._bindings.of(name)
        return found or look_up(self.definitions, name.text, namespace)

    def find(self, name: Token, namespace: Namespace, owner: str) -> Definition | None:
        if found := self.lookup(name, namespace):
            return found
        known = [
            each.name.text if each.namespace == namespace else each.full_name
            for each in self.definitions.values()
        ]
        elsewhere = [each for each in known if each.endswith(f".{name.text}")]
        hint = suggest(name.text, [*TYPES, *known], "declare it, or include its file")
        hint = f"; did you mean {elsewhere[0]!r}?" if elsewhere else hint
        self._reading.report(name.at, owner, f"unknown type {name}{hint}")
        return None
