"""opwire_graph against the bytes and verdicts of glia's own codec."""

import json

import pytest

import opwire_graph as ir
from helpers.locations import DATA


def lines(name):
    text = (DATA / "graph" / name).read_text("utf-8")
    return [json.loads(line) for line in text.split("\n") if line]


def test_valid_graphs_in_every_direction():
    seen = set()
    for case in lines("valid.jsonl"):
        graph = ir.deserialize(ir.hex_decode(case["hex"]))
        assert json.dumps(ir.to_dict(graph)) == json.dumps(case["graph"]), case["name"]
        assert ir.from_dict(case["graph"]) == graph, case["name"]
        assert ir.hex_encode(ir.serialize(ir.from_dict(case["graph"]))) == case["hex"]
        seen.update(type(node.op) for node in graph.nodes)
    assert len(seen) == 66


def verdict(data, lenient):
    try:
        return {"rewritten": ir.serialize(ir.deserialize(data, lenient=lenient)).hex()}
    except ir.DecodeError as error:
        assert 0 <= error.offset <= len(data)
        return {"error": error.kind}


def test_lenient_reading_gives_the_verdict_of_the_reference():
    for case in lines("damaged.jsonl"):
        text = case.pop("hex")
        assert verdict(bytes.fromhex(text), lenient=True) == case, text


def test_strict_reading_accepts_only_what_it_would_write():
    for case in lines("damaged.jsonl"):
        result = verdict(bytes.fromhex(case["hex"]), lenient=False)
        if case.get("rewritten") == case["hex"]:
            assert result == {"rewritten": case["hex"]}
        else:
            assert "error" in result, case["hex"]


def test_a_real_decoder_graph():
    data = (DATA / "graph/smollm2-135m.graph").read_bytes()
    graph = ir.deserialize(memoryview(data))
    assert len(graph.nodes) == 633
    assert graph.nodes[8].op == ir.Rope(head_dim=64, rope_dim=64, base=1e5)
    assert ir.serialize(graph) == data


NODE = "01000000 00000000 {} 00000000 00000000 {}"


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        (
            "01000000 00000000 1a00 40000000 4000",
            "truncated",
            "nodes[0].op.rope_dim (in Rope) at byte 14: needs 4 bytes, 2 remain",
        ),
        (
            "ffffffff 00",
            "truncated",
            "nodes at byte 0: a length of 4,294,967,295 items needs at least "
            "4,294,967,295 bytes, 1 remains",
        ),
        (
            NODE.format("0d00", "00"),
            "unknown_tag",
            "nodes[0].op at byte 8: Op has no tag 13; the data is damaged, or from a "
            "newer schema",
        ),
        (
            NODE.format("0100", "09"),
            "unknown_value",
            "nodes[0].backend_hint at byte 18: BackendHint has no value 9; "
            "lenient=True reads it as None",
        ),
        (
            NODE.format("3d00 02", "00"),
            "invalid_bool",
            "nodes[0].op.approximate (in Gelu) at byte 10: bool byte 2 is neither 0 "
            "nor 1; lenient=True reads it as 1",
        ),
        (
            NODE.format("9000 00 0000803f 00000080 00000000", "00"),
            "unused_slot",
            "nodes[0].op.method.p (in Greedy) at byte 15: an unused slot holds -0.0, "
            "not 0.0; lenient=True ignores it",
        ),
        (
            "01000000 00000000 0100 01000000 02000000 61ff",
            "invalid_utf8",
            "nodes[0].inputs[0] at byte 19: the string is not UTF-8 from byte value "
            "0xff on",
        ),
        (
            "00000000 00",
            "trailing_bytes",
            "at byte 4: the value ends here, with 1 byte left over",
        ),
    ],
)
def test_bad_bytes_say_where_and_what(text, kind, message):
    with pytest.raises(ir.DecodeError) as caught:
        ir.deserialize(bytes.fromhex(text))
    assert (caught.value.kind, str(caught.value)) == (kind, message)
    assert message.startswith(caught.value.path)
    assert f"byte {caught.value.offset}:" in message


def test_hex():
    assert ir.hex_decode(" \t00Ab \r\ncD\n") == b"\x00\xab\xcd"
    for text in ("abc", "0g", "00 11", "0x00", "٠١"):
        with pytest.raises(ir.DecodeError) as caught:
            ir.hex_decode(text)
        assert caught.value.kind == "invalid_hex"
