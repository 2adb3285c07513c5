"""examples/formats/png.yaml, judged by Pillow."""

import io
import zlib
from dataclasses import replace
from typing import get_args

import pytest

from helpers.example_formats import SAMPLES, package, rewritten

SAMPLE = (SAMPLES / "sample.png").read_bytes()


def test_an_image_and_its_checksums():
    ir = package("png")
    assert rewritten(ir, SAMPLE) == SAMPLE
    header, text, pixels, end = (each.body for each in ir.deserialize(SAMPLE).chunks)
    assert header == ir.Header(2, 1, 8, ir.ColorType.Rgb, is_interlaced=False)
    assert (text, end) == (ir.Text(b"Caf\xe9", b"hello"), ir.End())
    assert len(zlib.decompress(pixels.compressed)) == 1 + 2 * 3
    with pytest.raises(ir.DecodeError) as caught:
        ir.deserialize(SAMPLE.replace(b"hello", b"jello"))
    assert (caught.value.kind, caught.value.path) == ("wrong_checksum", "chunks[1].crc")


@pytest.mark.external
def test_what_pillow_writes():
    from PIL import Image, PngImagePlugin

    ir, kinds, info = package("png"), set(), PngImagePlugin.PngInfo()
    info.add_text("Title", "plain")
    info.add_text("Comment", "packed " * 50, zip=True)
    info.add_itxt("Author", "größe", "de", "Verfasser")
    info.add(b"gAMA", (45455).to_bytes(4))
    info.add(b"cHRM", bytes(range(32)))
    info.add(b"sRGB", b"\1")
    info.add(b"tIME", b"\x07\xea\1\2\3\4\5")
    noise = Image.effect_noise((300, 200), 64)
    for mode, options in {
        "1": {"dpi": (254, 254)},
        "L": {"icc_profile": b"profile"},
        "LA": {},
        "I;16": {},
        "P": {"transparency": 3},
        "RGB": {"exif": b"MM\0*"},
        "RGBA": {"save_all": True, "append_images": [noise.rotate(180)]},
    }.items():
        noise.convert(mode).save(file := io.BytesIO(), "PNG", pnginfo=info, **options)
        assert rewritten(ir, file.getvalue()) == file.getvalue()
        bodies = [each.body for each in ir.deserialize(file.getvalue()).chunks]
        assert (bodies[0].width, bodies[0].height, bodies[-1]) == (300, 200, ir.End())
        assert (ir.PixelSize(10_000, 10_000, True) in bodies) == ("dpi" in options)
        kinds.update(map(type, bodies))
    assert kinds == {*get_args(ir.Body)}


@pytest.mark.external
def test_pillow_reads_an_edit():
    from PIL import Image

    ir = package("png")
    header, text, _, end = (each.body for each in ir.deserialize(SAMPLE).chunks)
    pixels = ir.Data(zlib.compress(b"\0" + bytes(range(150))))
    bodies = replace(header, width=50), replace(text, text=b"good morning"), pixels, end
    data = ir.serialize(ir.Image(map(ir.Chunk, bodies)))
    Image.open(io.BytesIO(data)).verify()  # which checks each CRC
    image = Image.open(io.BytesIO(data))
    assert (image.text, image.tobytes()) == (
        {"Café": "good morning"},
        bytes(range(150)),
    )
