"""Render a chat template in Jinja's sandbox, in the dialect of Hugging Face."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from opwire._errors import FileError, InvalidInput

_WITHOUT_TEMPLATE = "write the prompt out as plain text instead"


def render_chat(
    path: Path,
    template: str,
    messages: Sequence[Mapping[str, Any]],
    special_tokens: Mapping[str, str],
) -> str:
    """The prompt that asks for the next reply. `path` is where the template is from."""
    _check(messages)
    try:
        return _compile(template).render(
            messages=[dict(message) for message in messages],
            add_generation_prompt=True,
            tools=None,
            documents=None,
            **special_tokens,
        )
    except InvalidInput:
        raise
    except TemplateSyntaxError as error:
        raise FileError(
            f"{path}: chat template, line {error.lineno}: {error.message}",
            remediation=_WITHOUT_TEMPLATE,
        ) from error
    except Exception as error:  # a template is a program, and can fail in any way
        raise FileError(
            f"{path}: the chat template failed: {type(error).__name__}: {error}",
            remediation=_WITHOUT_TEMPLATE,
        ) from error


def _check(messages: object) -> None:
    example = "such as {'role': 'user', 'content': 'Hello'}"
    if isinstance(messages, str) or not isinstance(messages, Sequence) or not messages:
        raise InvalidInput(f"messages must be a list of one or more dicts, {example}")
    for i, message in enumerate(messages):
        if not (
            isinstance(message, Mapping)
            and isinstance(message.get("role"), str)
            and (
                isinstance(message.get("content"), str | list)
                or "tool_calls" in message
            )
        ):
            raise InvalidInput(f"messages[{i}] needs a role and content, {example}")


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


def _refuse(reason: str) -> NoReturn:
    raise InvalidInput(f"the chat template refuses these messages: {reason}")
