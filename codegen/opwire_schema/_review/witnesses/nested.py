"""Put the witness of a break in a nested FlatBuffer inside a whole file."""

from contextlib import suppress
from typing import Any

from ..._data.codec import Codec
from ..._data.paths import keys_of
from ..changes import Route, Witness
from .samples import Sample, Sampler, TooLarge


def enclosed(inner: Witness, route: Route, old: Codec, new: Codec) -> Witness | None:
    """A whole file with `inner` in the field at `route`, shown there decoded."""
    with suppress(TooLarge, ValueError):
        sample = Sample(Sampler(old.schema), route, lambda *_: 0)
        *way, last = keys_of(sample.focus)
        holder: Any = sample.value
        for key in way:
            holder = holder[key]
        holder[last] = text = inner.data.hex()
        data = old.encode(sample.value)
        before = _opened(old.decode(data), text, inner.old)
        if inner.error:
            return Witness(data, before, None, f"in {route[-1]}: {inner.error}")
        if fault := new.fault_in(data):  # for a break outside the nested one
            return Witness(data, before, None, str(fault))
        return Witness(data, before, _opened(new.decode(data), text, inner.new), None)
    return None


def _opened(form: object, text: str, value: object) -> object:
    if isinstance(form, dict):
        return {key: _opened(each, text, value) for key, each in form.items()}
    if isinstance(form, list):
        return [_opened(each, text, value) for each in form]
    return value if form == text else form
