"""Programs are written against these names, arguments and flags, so none may go.

To record an addition, run this file: it rewrites `public_names.txt`.
"""

import enum
import inspect
from importlib import resources
from pathlib import Path

import opwire
import opwire.halide
import opwire_graph
import opwire_halide
import opwire_program
import opwire_schema
from opwire._cli import main as opwire_command
from opwire._formats.block import Block
from opwire._formats.dot_model import DotModel
from opwire._formats.gguf import GGUFFile
from opwire._formats.metadata import Contents
from opwire._models.text.tokenizer import Tokenizer
from opwire._tensors.tensor import Tensor
from opwire_graph.methods import OpMethods
from opwire_schema._cli import main as schema_command

RECORD = Path(__file__).with_name("public_names.txt")
MADE_FOR_USERS = "Analysis", "Completion", "Model", "Record", "State", "Stream", "Value"
RETURNED = (
    Tokenizer,
    Block,
    Contents,
    DotModel,
    GGUFFile,
    Tensor,
)  # users meet these too


def signature(function):
    def plain(parameter):
        is_simple = isinstance(parameter.default, int | float | str | tuple | None)
        is_kept = is_simple or parameter.default is parameter.empty
        default = parameter.default if is_kept else ...
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = inspect.signature(function).parameters.values()
    public = (
        p for p in parameters if p.name not in ("self", "cls") and p.name[0] != "_"
    )
    return str(inspect.Signature([*map(plain, public)]))


def describe(path, thing, is_built_by_users=True):
    if not inspect.isclass(thing):
        yield path + (signature(thing) if inspect.isfunction(thing) else "")
    elif issubclass(thing, enum.Enum):
        yield from (f"{path}.{member.name}" for member in thing)
    else:
        has_arguments = is_built_by_users and "__init__" in vars(thing)
        yield path + (signature(thing.__init__) if has_arguments else "")
        names = {*vars(thing), *inspect.get_annotations(thing)}
        if thing is opwire.Builder:
            names.update(*map(vars, thing.__bases__))
        for name in sorted(
            names - {*getattr(thing, "__match_args__", ()) * has_arguments}
        ):
            if not name.startswith("_"):
                member = getattr(thing, name, None)
                member = getattr(member, "__func__", member)
                yield from describe(f"{path}.{name}", member)


def of_modules(*modules):
    for module in modules:
        for name in sorted(module.__all__):
            is_made_for_users = name in MADE_FOR_USERS
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            yield from describe(path, thing, not is_made_for_users)


def hand_written():
    yield from of_modules(opwire, opwire.halide, opwire_schema)
    for kind in RETURNED:
        yield from describe(f"({kind.__name__})", kind, is_built_by_users=False)
    for program, group in ("opwire", opwire_command), ("opwire-schema", schema_command):
        for name, command in sorted(group.commands.items()):
            yield f"{program} {name}"
            for option in command.params:
                flags = [f for f in option.opts + option.secondary_opts if f[0] == "-"]
                for flag in flags:
                    choices = getattr(option.type, "choices", [""])
                    yield from (f"{program} {name} {flag} {c}".strip() for c in choices)


def generated():
    lines = of_modules(opwire_graph, opwire_program, opwire_halide)
    yield from (line for line in lines if not line.rpartition(".")[2].isupper())
    yield from describe("opwire.Builder", OpMethods)


def test_nothing_has_gone_or_changed():
    recorded = set(RECORD.read_text().splitlines())
    assert recorded - {*hand_written(), *generated()} == set()
    assert (resources.files("opwire") / "graph.yaml").read_bytes()


def test_nothing_has_become_public_unnoticed():
    """A schema's additions are left to its review, so a new op needs no edit here."""
    assert set(hand_written()) - set(RECORD.read_text().splitlines()) == set()


if __name__ == "__main__":
    RECORD.write_text("".join(f"{x}\n" for x in (*hand_written(), *generated())))
