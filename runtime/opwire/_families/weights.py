"""A model's weights as graphs name them, with the constants that it implies."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from opwire._families.binder import bind_weights
from opwire._families.config import Config, read_config
from opwire._families.constants import PAIRED, ROPE_DIVISORS, derive_constants
from opwire._families.dot_model_config import decoder_keys, tensors_with_head
from opwire._formats.dot_model import DotModel
from opwire._formats.metadata import Contents
from opwire._formats.model_file import ModelFile
from opwire._formats.names import EMBEDDING, HEAD, gguf_name
from opwire._formats.sizes import stack_of
from opwire._tensors.tensor import ShortFactors, Tensor, from_array, stored_rows

WeightsFor = Callable[[int], Mapping[str, Tensor]]

_PREFIXES = "model.", "lm_head.", "rope.", "attention."  # of the names given here


@dataclass(frozen=True, slots=True)
class Weights:
    keys: Contents  # the file, or what it would be in GGUF
    config: Config
    short: Mapping[str, Tensor]
    long: Mapping[str, Tensor]  # the same, but for a text past LongRoPE's threshold
    stored_name: Callable[[str], str]

    def for_length(self, tokens: int) -> Mapping[str, Tensor]:
        return self.long if tokens > self.config.rope.trained else self.short


def read_weights(file: ModelFile) -> Weights:
    keys = decoder_keys(file) if isinstance(file, DotModel) else file
    config = read_config(keys)
    family = config.family
    if isinstance(file, DotModel):
        config = replace(config, family=replace(family, paired_rows=False))
    weights = bind_weights(keys, config)
    if EMBEDDING in weights and not isinstance(file, DotModel):
        weights.setdefault(HEAD, weights[EMBEDDING])  # no key marks a tied head

    def with_constants(long: bool) -> dict[str, Tensor]:
        constants = derive_constants(config, long=long)
        return weights | {name: from_array(name, x) for name, x in constants.items()}

    def stored_name(name: str) -> str:
        name = name.removesuffix(PAIRED)
        if isinstance(file, DotModel):
            return name
        name = gguf_name(name, family.name) or gguf_name(name) or name
        return stack_of(name) if family.stacked else name

    short = with_constants(long=False)
    long = with_constants(long=True) if config.rope.long else short
    if config.rope.long:
        old = short[ROPE_DIVISORS]
        short[ROPE_DIVISORS] = ShortFactors(
            old.name,
            old.shape,
            old.type,
            stored_rows(old),
            positions=config.rope.trained,
        )
    return Weights(keys, config, short, long, stored_name)


def tensors_for(file: ModelFile, wanted: Iterable[str]) -> Mapping[str, Tensor]:
    """The file's tensors, and a decoder's weights too if any of those is `wanted`."""
    tensors = dict(file.tensors)
    if isinstance(file, DotModel):
        tensors = tensors_with_head(file)
    is_decoder = EMBEDDING in tensors or gguf_name(EMBEDDING) in tensors
    if is_decoder and any(n.startswith(_PREFIXES) and n not in tensors for n in wanted):
        return {**tensors, **read_weights(file).short}
    return tensors
