"""A review as text for a terminal, Markdown, JSON, or GitHub's annotations."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from _opwire_common.text import printable

from .._base.escapes import markdown
from .._data.notation import to_json, to_line
from .._data.paths import differences, keys_of, spell
from .changes import Change, Severity, Witness
from .review import Review

_COLOURS = {"safe": "green", "source": "yellow", "wire": "red", "silent": "magenta"}
_LEVELS = {"safe": "notice", "source": "warning", "invalid": "warning"}  # else: error
_LONGEST = 240  # characters of a witness's line; the JSON report has all of it
_CONTEXT = 60  # of them before the first difference, where a line would end too soon


def as_text(review: Review) -> str:
    def coloured(word: str) -> str:
        return click.style(word, fg=_COLOURS.get(word), bold=True)

    lines = []
    for change in review.changes:
        place, severity = printable(str(change.at)), coloured(change.severity.name)
        lines.append(
            f"{place}: {severity} [{change.rule}]: {printable(change.message)}"
        )
        lines += [f"    {line}" for line in _details(change)]
    lines += [
        f"{printable(each.file)}: {coloured(each.status)}: {printable(each.message)}"
        for each in review.corpus
        if each.status != "safe"
    ]
    return "\n".join([*lines, _summary(review)])


def as_markdown(review: Review) -> str:
    lines = ["### Schema review", "", _summary(review)]
    for change in review.changes:
        details = "\n".join(_details(change))
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", details)))
        place = markdown(f"{change.at.file}:{change.at.line}")
        lines += [
            "",
            f"**{change.severity.name}** `{change.rule}` at {place}: "
            + markdown(change.message),
            "",
            f"{fence}text\n{details}\n{fence}",
        ]
    if broken := [each for each in review.corpus if each.status != "safe"]:
        lines += ["", "| Stored file | Result | Where |", "| --- | --- | --- |"]
        lines += [
            f"| {markdown(each.file)} | {each.status} | {markdown(each.message)} |"
            for each in broken
        ]
    return "\n".join(lines)


def as_json(review: Review) -> str:
    report: dict[str, object] = {"changes": [*map(change_form, review.changes)]}
    if review.corpus:
        report["corpus"] = [*map(asdict, review.corpus)]
    return to_json(report)


def as_annotations(review: Review) -> str:
    lines = [
        _annotation(
            "warning" if c.accepted else _LEVELS.get(c.severity.name, "error"),
            [c.message, *_details(c)],
            file=c.at.file,
            line=c.at.line,
            col=c.at.column,
            title=f"{c.severity.name} [{c.rule}]",
        )
        for c in review.changes
    ]
    lines += [
        _annotation(
            _LEVELS.get(v.status, "error"), [v.message], file=v.file, title=v.status
        )
        for v in review.corpus
        if v.status != "safe"
    ]
    return "\n".join([*lines, _summary(review)])


FORMATS: dict[str, Callable[[Review], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "json": as_json,
    "github": as_annotations,
}


def _annotation(level: str, lines: list[str], **properties: object) -> str:
    def escape(text: object, special: str = "") -> str:
        return re.sub(f"[%\0-\x1f{special}]", lambda m: f"%{ord(m[0]):02X}", str(text))

    pairs = (key + "=" + escape(v, ":,") for key, v in properties.items())
    body = escape("\n".join(map(printable, lines)))
    return f"::{level} {','.join(pairs)}::{body}"


def change_form(change: Change) -> dict[str, Any]:
    witness = change.witness
    return {
        "rule": change.rule,
        "severity": change.severity.name,
        "path": change.path,
        "line": change.at.line,
        "message": change.message,
        "witness": witness
        and {
            "hex": witness.data.hex(),
            "old": witness.old,
            "new": witness.new,
            "error": witness.error,
        },
        "file": change.at.file,
        "old_offset": change.old_offset,
        "new_offset": change.new_offset,
        "advice": change.advice,
        "accepted": change.accepted,
    }


def _details(change: Change) -> list[str]:
    rows = _witness_rows(change.witness) if change.witness else {}
    rows = {
        k: v if len(v) <= _LONGEST else f"{v[:_LONGEST]}..." for k, v in rows.items()
    }
    if change.accepted is None:
        rows["instead" if change.is_break else "to do"] = change.advice
    else:
        rows["accepted"] = change.accepted
    return [printable(f"{label:<9}{text}") for label, text in rows.items()]


def _witness_rows(witness: Witness) -> dict[str, str]:
    rows = {"witness": witness.data.hex() or "(an empty file)"}
    if witness.error:
        return rows | {"meant": to_line(witness.old), "now": witness.error}

    # Show the smallest record or list that holds every difference.
    old: Any = witness.old
    new: Any = witness.new
    paths = [keys_of(trail)[:-1] for trail, _, _ in differences(old, new)]
    shared = []
    for keys in zip(*paths, strict=False):
        if len(set(keys)) > 1:
            break
        shared.append(keys[0])
        old, new = old[keys[0]], new[keys[0]]
    place = f"{spell(tuple(shared))} = " if shared else ""
    meant, now = place + to_line(old), place + to_line(new)
    pairs = enumerate(zip(meant, now, strict=False))
    if (alike := next((at for at, (a, b) in pairs if a != b), 0)) > _LONGEST - _CONTEXT:
        meant, now = (f"...{line[alike - _CONTEXT :]}" for line in (meant, now))
    return rows | {"meant": meant, "now": now}


def _summary(review: Review) -> str:
    counts = Counter(change.severity for change in review.changes)
    parts = [f"{counts[s]} {s.name}" for s in reversed(Severity) if counts[s]]
    text = f"Changes: {', '.join(parts) or 'none'}"
    if accepted := sum(change.accepted is not None for change in review.changes):
        text += f" ({accepted} accepted)"
    if review.corpus:
        statuses = Counter(each.status for each in review.corpus)
        tally = ", ".join(f"{count} {status}" for status, count in statuses.items())
        text += f". Stored files: {tally}"
    return f"{text}."
