"""One text in a cache of its own, for a decoding loop that the caller writes."""

import copy
from collections.abc import Callable, Sequence

from opwire._base.arguments import whole_number
from opwire._base.errors import InvalidInput
from opwire._base.pickles import public
from opwire._models.runner import Cached, Runner
from opwire._tensors.spec import Array


@public
class State:
    """The text so far. `Model.start` makes one, and a copy goes on by itself."""

    def __init__(
        self,
        start: "Callable[[], State]",
        runner: Runner,
        checked: Callable[[Sequence[int] | Array, int], list[int]],
    ) -> None:
        self._start, self._runner, self._checked = start, runner, checked
        self._text: list[int] = []
        self._cached = Cached()

    @property
    def ids(self) -> tuple[int, ...]:
        """The token ids that it has been fed."""
        return tuple(self._text)

    def feed(self, ids: Sequence[int] | Array) -> Array:
        """Append `ids`, and give the logits after the last, float32 [vocab].

        After an error the state is as it was.
        """
        length = len(self._text)
        if not (new := self._checked(ids, length)):
            raise InvalidInput("there are no ids to feed")
        try:
            self._text += new
            logits = self._runner.next_logits(self._text, True, self._cached)
        except BaseException:
            self.rewind(length)
            raise
        return logits.reshape(-1)

    def rewind(self, length: int) -> None:
        """Keep only the first `length` ids."""
        if whole_number("length", length, least=0) > len(self._text):
            raise InvalidInput(
                f"length is {length}, but it holds {len(self._text)} ids"
            )
        self._text = self._text[:length]

    def __copy__(self) -> "State":
        twin = self._start()
        with self._runner.guard.lock:
            twin._text, twin._cached = self._text.copy(), self._cached.fork()
        return twin

    def __deepcopy__(self, memo: object) -> "State":
        return copy.copy(self)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds only the ids, and the next `feed` fills the cache again."""
        return self._start, (), {"_text": self._text.copy()}
