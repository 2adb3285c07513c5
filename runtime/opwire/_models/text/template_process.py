"""The process that renders chat templates, in the dialect of Hugging Face.

A template is a stranger's program. Jinja's sandbox keeps it from the system, but not
from asking for endless time or memory, in more ways than could be listed. So it runs
here, where both can be capped. This file is a script, and imports nothing of opwire.
It answers each line of JSON on standard input with one on standard output.
"""

import faulthandler
import json
import os
import sys
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

_LONGEST_REASON = 1_000


class _Refusal(Exception):
    """An error that the template itself raises about the messages."""


def _serve(seconds: int, memory_bytes: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # none here, or a lower one is set
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        # Its watchdog ends the process even inside C code, and with the parent gone.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        answer = _answer(*request)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), flush=True)


def _answer(template: str, variables: dict[str, Any], room: int) -> tuple[str, str]:
    """The outcome of a request, and the rendered text or the error."""
    try:
        pieces = []
        for piece in _compile(template).generate(variables):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                return "too long", ""
        return "text", "".join(pieces)
    except _Refusal as error:
        return "refused", str(error)[:_LONGEST_REASON]
    except TemplateSyntaxError as error:
        return "syntax", f"line {error.lineno}: {error.message}"[:_LONGEST_REASON]
    except MemoryError:
        return "memory", ""
    except Exception as error:  # a program can fail in any way
        return "failed", f"{type(error).__name__}: {error}"[:_LONGEST_REASON]


@lru_cache(maxsize=4)
def _compile(template: str) -> Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
    return environment.from_string(template)


class _Generation(Extension):
    """`{% generation %}` marks replies for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it so)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Unlike Jinja's own filter, this neither sorts keys nor escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(reason: object) -> NoReturn:
    raise _Refusal(str(reason))


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
