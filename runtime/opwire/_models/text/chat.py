"""Render a chat template, within limits, by asking `template_process`."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from _opwire_common.files import MIB
from opwire._base.errors import FileError, InvalidInput, Unsupported
from opwire._base.limits import (
    TEMPLATE_CHARACTERS,
    TEMPLATE_MEMORY_BYTES,
    TEMPLATE_SECONDS,
)

_WITHOUT_TEMPLATE = "write the prompt out as plain text instead"
_PROBLEMS = {
    "syntax": "chat template, {}",
    "failed": "the chat template failed: {}",
    "too big": f"the chat template has more than {TEMPLATE_CHARACTERS:,} characters",
    "too long": f"the chat template adds more than {TEMPLATE_CHARACTERS:,} characters",
    "memory": f"the chat template needs more than {TEMPLATE_MEMORY_BYTES // MIB} MiB",
    "time": f"the chat template runs for more than {TEMPLATE_SECONDS} seconds",
}


def as_json(value: object) -> Any:
    """`value` as the template will see it."""
    try:
        return json.loads(json.dumps(value, default=_plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the messages have no form in JSON: {error}") from None


def render_chat(
    path: Path,
    template: str,
    messages: object,
    variables: Mapping[str, object],
    tools: object = None,
    asks_for_reply: bool = True,
) -> str:
    """Render the chat template of the model at `path`."""
    given = {
        "messages": messages,
        "add_generation_prompt": asks_for_reply,
        "tools": tools,
        "documents": None,
        **variables,
    }
    given = as_json(given)
    # Twice, since a template may quote a message as JSON, or repeat it.
    room = TEMPLATE_CHARACTERS + 2 * len(json.dumps(given))
    line = json.dumps([template.removeprefix("\N{BOM}"), given, room])
    is_too_big = len(template) > TEMPLATE_CHARACTERS
    outcome, text = ("too big", "") if is_too_big else _RENDERER.ask(line)
    if outcome == "refused":
        raise InvalidInput(f"the chat template refuses these messages: {text}")
    if outcome != "text":
        problem = _PROBLEMS[outcome].format(text)
        raise FileError(f"{path}: {problem}", remediation=_WITHOUT_TEMPLATE)
    return text


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return getattr(value, "__dict__", None) or str(value)


class _Renderer:
    """One process, started on first use and kept, so that later turns cost little."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: str) -> tuple[str, str]:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self.stop()
                self._process = _start()
            process, started, answer = self._process, time.monotonic(), b""
            assert process.stdin and process.stdout
            try:
                with suppress(OSError):
                    process.stdin.write(f"{request}\n".encode())
                    process.stdin.flush()
                    answer = process.stdout.readline()
            finally:
                if not answer.endswith(b"\n"):  # also on Ctrl-C
                    self.stop()
        if answer.endswith(b"\n"):
            outcome, text = json.loads(answer)
            return outcome, text
        if time.monotonic() - started >= TEMPLATE_SECONDS:
            return "time", ""
        return "failed", f"its process ended with status {process.returncode}"

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def disown(self) -> None:
        """Forget the process and the lock after a fork: they belong to the parent."""
        self._lock = threading.Lock()
        if self._process:
            self._process.poll()  # finds that it is no child of ours, and so is done


def _start() -> subprocess.Popen[bytes]:
    script = Path(__file__).with_name("template_process.py")
    limits = map(str, (TEMPLATE_SECONDS, TEMPLATE_MEMORY_BYTES))
    try:
        return subprocess.Popen(
            [sys.executable or "", "-P", script, *limits],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )
    except OSError as error:
        raise Unsupported(
            f"cannot start Python to render the chat template: {error.strerror}",
            remediation=_WITHOUT_TEMPLATE,
        ) from error


_RENDERER = _Renderer()
atexit.register(_RENDERER.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_RENDERER.disown)
