"""Random edits to values of random schemas, judged by a plain reading of references."""

import itertools
import json
import random
from collections import Counter

import pytest

import opwire
from helpers.codecs_for_tests import build, command
from helpers.plain_formats import as_yaml
from helpers.random_files import usable_format


class Format:
    """Records T0, T1, ... with an `id` each. An earlier one holds `list<n>` of Tn."""

    def __init__(self, rng):
        self.rng, self.ids = rng, itertools.count(1)
        self.wire = rng.choice(["packed", "flatbuffers"])
        self.parents = {n: rng.randrange(n) for n in range(1, rng.randint(3, 6))}
        self.references = {n: {} for n in (0, *self.parents)}
        for owner, index in itertools.product(self.references, range(2)):
            self.references[owner][f"r{index}"] = self.some_reference(owner)
        self.ir = build(self.text())

    def around(self, n):
        return [n, *self.around(self.parents[n])] if n else [0]

    def lists_of(self, n):
        return [child for child, parent in self.parents.items() if parent == n]

    def some_reference(self, owner):
        rng = self.rng
        lists = [each for n in self.around(owner) for each in self.lists_of(n)]
        to, via = rng.sample(lists, min(len(lists), rng.choice([1, 1, 2]))), None
        for n in self.around(owner):
            for name, other in self.references[n].items():
                [first, *more] = other["to"]
                is_single = not more and not other["is_list"]
                if is_single and self.lists_of(first) and rng.random() < 0.4:
                    to, via = [rng.choice(self.lists_of(first))], (n, name)
        first = rng.choice([0, 0, 1, 7])
        none, is_list = rng.choice([first - 1, 9999]), rng.random() < 0.5
        return {"to": to, "via": via, "first": first, "none": none, "is_list": is_list}

    def text(self):
        types, references = {}, {}
        for n, own in self.references.items():
            fields = {
                "id": "u32",
                **{f"list{c}": f"list<T{c}>" for c in self.lists_of(n)},
            }
            for name, each in own.items():
                fields[name] = "list<i32>" if each["is_list"] else "i32"
                entry = {"first": each["first"], "none": each["none"]}
                entry["to"] = [f"T{self.parents[c]}.list{c}" for c in each["to"]]
                entry |= {"via": "T{}.{}".format(*each["via"])} if each["via"] else {}
                references[f"T{n}.{name}"] = entry
            types[f"T{n}"] = {"fields": fields}
        head = {"package": "demo_ir", "wire": self.wire, "root": "T0"}
        return json.dumps(head | {"types": types, "references": references})

    def new(self, n):
        """A frozen record whose references are all to nothing."""
        fields = {
            f"list{c}": [self.new(c) for _ in range(self.rng.randint(0, 3))]
            for c in self.lists_of(n)
        }
        for name, each in self.references[n].items():
            fields[name] = [] if each["is_list"] else each["none"]
        return getattr(self.ir, f"T{n}")(id=next(self.ids), **fields)

    def records(self, node, n=0, around=None):
        """Each record, with its type's number and the records around it by theirs."""
        around = {**(around or {}), n: node}
        yield node, n, around
        for c in self.lists_of(n):
            for child in getattr(node, f"list{c}"):
                yield from self.records(child, c, around)

    def space(self, around, reference):
        if via := reference["via"]:
            [holder] = self.targets(around, *via)
            return [*getattr(holder, f"list{reference['to'][0]}", ())]
        lists = (getattr(around[self.parents[c]], f"list{c}") for c in reference["to"])
        return [*itertools.chain(*lists)]

    def targets(self, around, n, name):
        each, held = self.references[n][name], getattr(around[n], name)

        def target(one):
            if type(one) is not int or one == each["none"]:
                return None if type(one) is int else one
            assert one >= each["first"]
            return self.space(around, each)[one - each["first"]]

        return [*map(target, held if each["is_list"] else [held])]

    def graph(self, root):
        """Each record's id, with the ids that each of its references leads to."""
        return {
            node.id: {
                name: [each and each.id for each in self.targets(around, n, name)]
                for name in self.references[n]
            }
            for node, n, around in self.records(root)
        }

    def is_sound(self, root):
        return all(
            target is None or any(target is e for e in self.space(around, reference))
            for _, n, around in self.records(root)
            for name, reference in self.references[n].items()
            for target in self.targets(around, n, name)
        )

    def reachable(self, root):
        listed = {
            c for own in self.references.values() for r in own.values() for c in r["to"]
        }
        graph, live, before = self.graph(root), {root.id}, None
        while live != before:
            before = set(live)
            for node, n, around in self.records(root):
                if n and n not in listed and around[self.parents[n]].id in live:
                    live.add(node.id)
                if node.id in live:
                    live |= {each.id for each in around.values()}
                    live |= {id for ids in graph[node.id].values() for id in ids if id}
        return live

    def link(self, root, share):
        for node, n, around in self.records(root):
            for name, each in self.references[n].items():
                if self.rng.random() < share:
                    picks = self.rng.choices([*self.space(around, each), None], k=3)
                    setattr(node, name, picks if each["is_list"] else picks[0])

    def edit(self, root):
        rng, found = self.rng, [*self.records(root)]
        c = rng.choice([*self.parents])
        lists = [getattr(e, f"list{c}") for e, n, _ in found if n == self.parents[c]]
        items = rng.choice(lists or [[]])
        match rng.choice(
            ["shuffle", "shuffle", "add", "add", "remove", "move", "merge"]
        ):
            case "shuffle":
                rng.shuffle(items)
            case "add":
                items.insert(rng.randint(0, len(items)), self.ir.thaw(self.new(c)))
            case "remove" if items:
                items.remove(rng.choice(items))
            case "move" if items:
                rng.choice(lists).append(items.pop(0))
            case "merge" if len(items) > 1:
                old, new = rng.sample(items, 2)
                graph = self.graph(root)
                users = {
                    i
                    for i, own in graph.items()
                    if any(old.id in e for e in own.values())
                }
                assert {each.id for each in self.ir.users(root, old)} == users
                self.ir.redirect(root, old, new)
                assert not self.ir.users(root, old)
                assert users <= {each.id for each in self.ir.users(root, new)}
                items.remove(old)


def linked(form):
    root = form.ir.thaw(form.new(0))
    form.link(root, 1)
    return root, form.ir.serialize(form.ir.freeze(root))


@pytest.mark.parametrize("seed", range(12))
def test_every_reference_leads_to_the_same_object_or_freeze_refuses(seed):
    form, outcomes = Format(rng := random.Random(seed)), Counter()
    ir = form.ir
    for _ in range(30):
        made, data = linked(form)
        root = ir.thaw(value := ir.deserialize(data))
        assert form.graph(value) == form.graph(root) == form.graph(made)
        assert ir.freeze(root) == value
        for _ in range(rng.randint(1, 3)):
            form.edit(root)
        if not form.is_sound(root):
            with pytest.raises(ir.EncodeError, match=r"^(list\d\[\d+\]\.)*r\d"):
                ir.freeze(root)
            outcomes["refused"] += 1
            continue
        wanted = form.graph(root)
        if rng.random() < 0.5:
            wanted = {id: wanted[id] for id in form.reachable(root)}
            ir.prune(root)
        assert form.graph(ir.deserialize(ir.serialize(ir.freeze(root)))) == wanted
        outcomes["kept"] += 1
    assert outcomes["refused"] and outcomes["kept"]


@pytest.mark.parametrize("seed", range(4))
def test_compare_finds_a_difference_exactly_where_there_is_one(tmp_path, seed):
    form = Format(random.Random(seed))
    schema, a, b = (tmp_path / name for name in ("s.yaml", "a", "b"))
    schema.write_text(form.text())
    for _ in range(5):
        root, data = linked(form)
        form.link(root, 0.02)
        form.edit(root)
        if form.is_sound(root):
            a.write_bytes(data)
            b.write_bytes(form.ir.serialize(form.ir.freeze(root)))
            done = command("compare", schema, a, b, "--binary")
            assert done.exit_code == (b.read_bytes() != data), done.output


@pytest.mark.parametrize("seed", range(25))
def test_any_field_may_take_the_value_of_another(seed):
    """With every type of the packed wire, and no references."""
    format_, files = usable_format(random.Random(seed))
    ir = build(as_yaml(format_))
    values = [ir.from_dict(form) for form, *_ in files]
    assert ir.freeze(ir.thaw(values)) == tuple(values)
    records = sorted(opwire.walk(values), key=lambda each: type(each).__name__)
    assert [*ir.walk(values)] == [*opwire.walk(values)]
    for one, other in itertools.pairwise(records):
        if type(one) is type(other):
            thawed, source = ir.thaw([one, other])
            for name in one.__match_args__:
                part = getattr(source, name)
                assert type(part) is not tuple
                setattr(thawed, name, part)
            assert ir.freeze(thawed) == other
