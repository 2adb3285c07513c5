"""Wrong arguments for the native engine's steps."""

import numpy as np


def each_array_cut(arguments):
    """The nested tuple, with each of its arrays in turn one element too short."""
    for index, each in enumerate(arguments):
        others = each_array_cut(each) if isinstance(each, tuple) else []
        for other in [each[..., 1:]] if isinstance(each, np.ndarray) else others:
            yield *arguments[:index], other, *arguments[index + 1 :]
