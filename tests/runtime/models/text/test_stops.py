"""Stop strings, however the text is cut into pieces."""

import random

from opwire._models.text.stops import until


def test_random_text_ends_at_the_first_stop_to_be_complete():
    rng = random.Random(0)
    for _ in range(500):
        pieces = ["".join(rng.choices("abc", k=rng.randint(1, 3))) for _ in range(6)]
        stops = ["".join(rng.choices("abc", k=rng.randint(2, 5))) for _ in range(2)]
        seen = ""
        for piece in pieces:
            seen += piece
            if starts := [seen.index(stop) for stop in stops if stop in seen]:
                seen = seen[: min(starts)]
                break
        assert "".join(until(pieces, stops)) == seen


def test_only_what_may_become_a_stop_is_held_back():
    pieces = iter(["a E", "Nx", "EN", "D!", "never asked for"])
    assert list(until(pieces, ["END"])) == ["a ", "ENx"]
    assert list(pieces) == ["never asked for"]
