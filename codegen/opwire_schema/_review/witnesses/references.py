"""Find a small file that holds a reference, and the list that it refers to."""

from contextlib import suppress
from functools import partial, reduce
from typing import Any

from ..._data.codec import Codec
from ..._model.containment import Containment
from ..._model.references import FieldName
from ..changes import Witness
from .samples import Sample, Sampler, TooLarge


def reference_witness(name: FieldName, old: Codec, new: Codec) -> Witness | None:
    """A file that decodes as before, but whose references lead elsewhere."""
    tree, sampler = Containment(old.schema), Sampler(old.schema)
    routes, references = tree.routes(), tree.references
    lists = [target.list for each in references.values() for target in each.to]
    with suppress(TooLarge, ValueError, KeyError):
        forms = (
            Sample(sampler, (*routes[each.record], each.field, ""), lambda *_: 0).value
            for each in (name, *lists)
            if each.record in routes or each is name
        )
        survey = old.editor.survey(old.from_form(reduce(_merged, forms)), thaws=True)
        for batch, field, reference in survey.references():
            first = partial(_first_entry, survey, batch, reference)
            for node in batch.nodes:
                setattr(node, field, reference.each([getattr(node, field)], first)[0])
        data = b"".join(old.serialize(old.editor.freeze(survey.value)))
        return Witness(data, old.decode(data), new.decode(data), None)
    return None


def _first_entry(survey: Any, batch: Any, reference: Any, _: object) -> Any:
    space = survey.space(batch, reference)
    return space.entries[0] if space and space.entries else None


def _merged(one: Any, other: Any) -> Any:
    """A JSON form with the lists and the optionals of both filled."""
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return {key: _merged(one[key], other[key]) for key in one}
    if isinstance(one, list) and isinstance(other, list) and one and other:
        for at, each in enumerate(one):
            if not isinstance(each, dict) or [*each] == [*other[0]]:
                return [*one[:at], _merged(each, other[0]), *one[at + 1 :]]
        return one + other
    return other if one is None or one == [] else one
