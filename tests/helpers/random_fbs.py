"""Random .fbs files whose few names recur in several namespaces and includes."""

from pathlib import Path

NAMESPACES = ["", "A", "B", "A.B", "A.B.A"]
NAMES = ["P", "Q", "R", "S"]
FOLDERS = ["", "near/", "far/"]  # the last is for -I
FLOATS = ["1.5", "-0x1.8p1", "rad(30)", "deg(asin(0.3))", '" 2e3 "']


class RandomFbs:
    """Each definition has a mark, `m<number>`, by which a test can tell it."""

    def __init__(self, rng):
        self.rng, self.count = rng, 0
        self.planned = []  # full names
        self.main = Path("main.fbs")
        paths = ["main.fbs"] + [f"{rng.choice(FOLDERS)}{n}.fbs" for n in "abc"]
        plans = {path: self.plan() for path in paths}
        self.files = {path: self.text(path, plans) for path in paths}
        copied = rng.choice(paths[1:])
        self.files.setdefault(f"near/{Path(copied).name}", self.files[copied])

    def save(self):
        for name, text in self.files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(b"// Gr\xf6\xdfe\n" + text.encode())

    def plan(self):
        found = []
        for _ in range(self.rng.randint(1, 3)):
            place = self.rng.choice(NAMESPACES), self.rng.choice(NAMES)
            if (full := ".".join(filter(None, place))) not in self.planned:
                self.planned.append(full)
                found.append(place)
        return found

    def name(self):
        """A planned name, with some or all of its namespace left off."""
        parts = self.rng.choice(self.planned).split(".")
        return ".".join(parts[self.rng.choice([0, -1, -1, -2]) :])

    def text(self, path, plans):
        rng, lines = self.rng, []
        others = rng.sample([*plans], len(plans) if path == "main.fbs" else 1)
        for other in others:
            folder, name = Path(other).parent.name, Path(other).name
            is_searched = folder in ("far", Path(path).parent.name)
            up = "../" * (Path(path).parent.name != "")
            lines.append(f'include "{name if is_searched else up + other}";')
        for namespace, name in plans[path]:
            lines += f"namespace {namespace};", self.definition(name)
        if path == "main.fbs":
            lines += f"namespace {rng.choice(NAMESPACES)};", self.table("Top")
            lines.append(f"root_type {rng.choice(['Top', 'Top', self.name()])};")
        return "\n".join(lines)

    def mark(self):
        self.count += 1
        return f"m{self.count}"

    def definition(self, name):
        kind = self.rng.choice(["table"] * 6 + ["enum", "union", "struct"])
        if kind == "enum":
            return f"enum {name} : short {{ {self.mark()}, V = 3, W, Last = 4 }}"
        if kind == "union":
            return f"union {name} {{ {self.mark()}: string, {self.name()} }}"
        if kind == "struct":
            return f"struct {name} {{ {self.mark()}: int = 0x0; }}"
        service = f"rpc_service {self.mark()} {{ Go({name}): {self.name()}; }}"
        return self.table(name) + service * (self.rng.random() < 0.1)

    def table(self, name):
        rng = self.rng
        kinds = [
            *(self.name(), self.name(), f"[{self.name()}]"),
            f'[ubyte] (nested_flatbuffer: "{self.name()}")',
            f"{rng.choice(['float', 'double'])} = {rng.choice(FLOATS)}",
            f"long = {rng.choice(['-0x10', '010', 'null', repr('null')])}",
        ]
        fields = [f"f{n}: {rng.choice(kinds)};" for n in range(rng.randint(0, 3))]
        return f"table {name} {{ {self.mark()}: int; {' '.join(fields)} }}"
