"""Random values of tests/data/every_feature.fbs, in our JSON form and in flatc's."""

from functools import cache

import opwire_schema
from helpers.locations import DATA

SCHEMA = DATA / "every_feature.fbs"
_FLAGS = {"Read": 1, "Write": 2, "Fuse": 32}
_KINDS = ["Other", "Dense", "Sparse", 7, -300]


@cache
def package():
    return opwire_schema.load(SCHEMA)


def random_sheet(rng, depth=2):
    """Lists with a key are in order."""

    def some(make):
        return [make() for _ in range(rng.randint(0, 3))]

    def maybe(make):
        return make() if rng.random() < 0.6 else None

    def pair():
        return {"code": rng.randint(-999, 999), "mark": rng.randint(-128, 127)}

    def tiny():
        return {"mark": rng.randrange(256)}

    def rights():
        return [name for name in [*_FLAGS, 64] if rng.random() < 0.4]

    def box():
        return {
            "kind": rng.choice(_KINDS),
            "corner": [rng.randint(-99, 99) / 4 for _ in range(3)],
            "pairs": [pair(), pair()],
            "weight": rng.randint(-99, 99) / 8,
            "rights": rights(),
            "is_open": rng.random() < 0.5,
        }

    def note(title="t"):
        return {"title": title, "stars": rng.choice([0, 3, 255])}

    def part():
        inner = [
            {alias: random_sheet(rng, depth - 1)}
            for alias in ("First", "Second")
            if depth
        ]
        return rng.choice(
            [{"Note": note()}, "Empty", {"lab_parts_Note": {"pitch": 0.5}}, *inner]
        )

    def loose():
        label = {"value": rng.choice(["", "tag", "é"])}
        return rng.choice(
            [{"Note": note()}, {"Box": box()}, {"Tiny": tiny()}, {"Label": label}]
        )

    ranks = sorted(rng.sample(range(-5, 5), 3))
    titles = sorted(rng.sample(["", "B", "a", "ab", "b", "z"], 3))
    return {
        "box": maybe(box),
        "pair": maybe(pair),
        "tiny": maybe(tiny),
        "boxes": maybe(lambda: some(box)),
        "entries": maybe(lambda: [{"rank": n, "size": 2**63 + n} for n in ranks]),
        "notes": maybe(lambda: [*map(note, titles)]),
        "note": maybe(note),
        "part": maybe(part),
        "loose": maybe(lambda: some(loose)),
        "rights": rights(),
        "kinds": maybe(lambda: some(lambda: rng.choice(_KINDS))),
        "weights": maybe(lambda: rng.randbytes(rng.randint(0, 9)).hex()),
        "steps": maybe(lambda: some(lambda: rng.randint(-9, 9))),
        "seed": maybe(lambda: rng.choice([0, -(2**63)])),
        "old": 16,
        "name": "n" * rng.randint(0, 5),
        "limit": rng.choice([0.0, 1.5]),
    }


def for_flatc(value):
    """flatc has a field for a union's tag, and numbers for bytes and flags."""
    if isinstance(value, list):
        return [*map(for_flatc, value)]
    if not isinstance(value, dict):
        return value
    found = {}
    for name, part in value.items():
        if part is None or name == "old":
            continue
        if name == "part":
            found["part_type"], part = _tagged(part)
        elif name == "loose":
            found["loose_type"] = [_tagged(each)[0] for each in part]
            part = [_tagged(each)[1] for each in part]
        elif name == "rights":
            part = sum(_FLAGS.get(each, each) for each in part)
        elif name == "weights":
            part = [*bytes.fromhex(part)]
        found[name] = for_flatc(part)
    return found


def _tagged(variant):
    [(name, fields)] = variant.items() if isinstance(variant, dict) else [(variant, {})]
    return name, fields["value"] if name == "Label" else fields
