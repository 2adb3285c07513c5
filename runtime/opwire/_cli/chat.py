"""`opwire chat`."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from opwire._base.errors import InvalidInput, ResourceLimitExceeded
from opwire._base.text import typed
from opwire._cli.debugging import debugging
from opwire._cli.generation import Settings, generation_options
from opwire._cli.terminal import is_typed, note, piped_lines, show

if TYPE_CHECKING:
    from opwire._models.model import Model

_Messages = list[dict[str, str]]
_HELP = "Ctrl-C ends a reply, /clear starts again, and /exit or Ctrl-D leaves."


@click.command()
@click.argument("source", metavar="MODEL")
@click.option("--system", metavar="TEXT", type=typed, help="The system message.")
@click.option(
    "-n",
    "--max-tokens",
    type=click.IntRange(min=0),
    default=1024,
    help="The longest reply.",
)
@generation_options
def chat(source: str, system: str | None, **options: Any) -> None:
    """Talk with a model, a line for each turn.

    MODEL is a GGUF or .model file, or OWNER/REPO/FILE on the Hugging Face hub.
    Ctrl-C ends a reply, /clear starts again, and /exit or Ctrl-D leaves.

    \b
    opwire chat smol.gguf --system "Answer briefly." --temperature 0.7
    """
    settings = Settings(**options)
    model = settings.load(source)
    opening = [] if system is None else [_message("system", system)]
    settings.chat_ids(model, [*opening, _message("user", "")])  # fail before asking
    is_live = is_typed()

    turns: _Messages = []
    for line in _typed_lines() if is_live else piped_lines():
        if line.strip() in ("/exit", "/quit", "/bye"):
            break
        if line.strip() == "/clear":
            turns = []
        elif line.strip() in ("/help", "/?"):
            note(_HELP)
        elif line.strip():
            try:
                asked = [*turns, _message("user", line)]
                turns, ids = _trim_history(model, opening, asked, settings)
            except (InvalidInput, ResourceLimitExceeded) as error:
                if not is_live:
                    raise
                note(str(error))
            else:
                with debugging(model, settings.profile):
                    reply = _reply(settings.continuation(model, ids), is_live)
                turns.append(_message("assistant", reply))


def _message(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


def _typed_lines() -> Iterator[str]:
    with suppress(ImportError):
        import_module("readline")  # gives `input` editing and history
    note(_HELP)
    while True:
        try:
            yield typed(input("> "))
        except EOFError:
            show("\n")
            return
        except KeyboardInterrupt:
            show("\n")
            raise


def _trim_history(
    model: "Model", opening: _Messages, turns: _Messages, settings: Settings
) -> tuple[_Messages, list[int]]:
    """The latest turns that leave room for a reply, and their ids."""
    limit = model.context - min(settings.max_tokens, model.context // 4)
    for start in range(0, len(turns), 2):
        try:
            ids = settings.chat_ids(model, opening + turns[start:])
        except ResourceLimitExceeded:
            if start + 2 >= len(turns):
                raise
            continue
        if len(ids) <= limit:
            break
    if len(ids) >= model.context:
        raise ResourceLimitExceeded(
            f"the message takes {len(ids)} tokens, which leaves no room in a context "
            f"of {model.context}",
            remediation="shorten it, or raise --context",
        )
    if start:
        note(f"forgetting the {start} oldest messages, to fit the context")
    return turns[start:], ids


def _reply(pieces: Iterator[str], is_live: bool) -> str:
    said = []
    try:
        for text in pieces:
            said.append(text)
            show(text)
    except KeyboardInterrupt:
        if not is_live:
            raise
    finally:
        show("\n")
    return "".join(said)
