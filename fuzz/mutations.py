"""Edit an input as a tree of JSON's types, so that it gets past its parser's door."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random
from types import ModuleType
from typing import Any

_EDGES = [2**bits + step for bits in (7, 8, 16, 31, 32, 63, 64) for step in (-1, 0)]
_EDGES += [2**30, 10**400]
_INTEGERS = [-2, -1, 0, 0, 0, 1, 1, 2, 3, 4, 5, 8, 16, 32, 33, 64, 256, -(2**63)]
_FLOATS = [0.0, -0.0, -1.0, 0.5, 1.0, 1e-45, 1e-9, 1e9, 3e38, math.inf, math.nan]
_TEXTS = ["", " ", ".", "0", "-1", "é中🙂", "²", "\0", "\n", "'\"\\", "{x}", "x" * 300]
_OTHERS = [None, True, 0, 1.5, "x", [], [[]], [1], ["x"], {}, {"x": 1}]


def _places(tree: Any) -> Iterator[tuple[Any, Any, str]]:
    """Each value's container, its key there, and the nearest name above it."""
    pending = [(tree, "")]
    while pending:
        parent, name = pending.pop()
        for key in parent if isinstance(parent, dict) else range(len(parent)):
            label = str(key) if isinstance(parent, dict) else f"{name}[]"
            yield parent, key, label
            if isinstance(parent[key], dict | list):
                pending.append((parent[key], label))


class Mutator:
    """It draws on the target's seeds for what may stand under each name."""

    def __init__(self, target: ModuleType, seeds: list[bytes]) -> None:
        self.target = target
        self.words = [*_TEXTS, *getattr(target, "WORDS", ())]
        self.known: dict[str, list[Any]] = defaultdict(list)
        for seed in seeds if self.has_trees else ():
            with suppress(Exception):
                for parent, key, label in _places([target.parse(seed)]):
                    self.known[label].append(parent[key])

    @property
    def has_trees(self) -> bool:
        return hasattr(self.target, "parse")

    def mutate(self, data: bytes, rng: Random, raw: Callable[[bytes], bytes]) -> bytes:
        """`raw` edits bytes, for the target's share of the edits."""
        if self.has_trees and rng.random() >= self.target.RAW_SHARE:
            for _ in range(10):
                with suppress(Exception):  # many trees have no form in the format
                    holder = [self.target.parse(data)]
                    for _ in range(rng.choice([1, 1, 1, 2, 3])):
                        self._edit(holder, rng)
                    return self.target.write(holder[0])
        return raw(data)

    def _edit(self, holder: list[Any], rng: Random) -> None:
        # By name first, or the items of one long list would get all the edits.
        by_label = defaultdict(list)
        for parent, key, label in _places(holder):
            by_label[label].append((parent, key))
        label = rng.choice(list(by_label))
        parent, key = rng.choice(by_label[label])
        own = [p[k] for p, k in by_label[label]]
        kin = copy.deepcopy(rng.choice(rng.choice([own, self.known[label] or own])))
        nearby = [p[k] for places in by_label.values() for p, k in places[:30]]

        value, luck = parent[key], rng.random()
        if luck < 0.06:
            del parent[key]
        elif luck < 0.1:
            parent[key] = copy.deepcopy(rng.choice(rng.choice([_OTHERS, nearby])))
        elif luck < 0.15 and isinstance(parent, dict):
            parent[self._text(key, list(by_label), rng)] = parent.pop(key)
        elif luck < 0.25 and type(value) in (int, str):  # all that must agree with it
            new = self._changed(value, kin, nearby, rng)
            for p, k, _ in list(_places(holder)):
                if type(p[k]) is type(value) and p[k] == value:
                    p[k] = new
        else:
            parent[key] = kin if luck < 0.4 else self._changed(value, kin, nearby, rng)

    def _changed(self, value: Any, kin: Any, nearby: list[Any], rng: Random) -> Any:
        alike = [each for each in nearby if type(each) is type(value)]
        match value:
            case bool():
                return not value
            case int():
                near = [value - 1, value + 1, value * 2, value // 2, -value]
                return rng.choice(rng.choice([near, alike, _INTEGERS, _EDGES]))
            case float():
                return rng.choice([*_FLOATS, -value, value * 2])
            case str():
                return self._text(value, alike, rng)
            case list():
                items = kin if isinstance(kin, list) and kin else value or [1]
                at, item = rng.randint(0, len(value)), copy.deepcopy(rng.choice(items))
                grown = [*value[:at], item, *value[at:]]
                others = value[:at], rng.sample(value, len(value)), value + items
                return rng.choice([grown, grown, grown, *others, (value * 24)[:24]])
            case dict() if isinstance(kin, dict) and kin and rng.random() < 0.5:
                return value | dict([rng.choice(list(kin.items()))])
            case dict():
                pool = rng.choice([list(value.values()) or _OTHERS, _OTHERS, _INTEGERS])
                return value | {rng.choice(self.words): copy.deepcopy(rng.choice(pool))}
        return kin

    def _text(self, text: str, alike: list[str], rng: Random) -> str:
        word, at = rng.choice(self.words), rng.randint(0, len(text))
        spliced = [text[:at], text[:at] + word + text[at:], text.swapcase()]
        return rng.choice(rng.choice([alike, alike, [word], [word], spliced]))


def damaged(data: bytes, rng: Random) -> bytes:
    """A stand-in for libFuzzer's edits of bytes."""
    at, size = rng.randint(0, len(data)), rng.choice([1, 1, 1, 2, 4, 8])
    new = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size), b""])
    return data[:at] + new + (data[at + size :] if rng.random() < 0.9 else b"")
